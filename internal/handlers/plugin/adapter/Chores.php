<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Closure;
use Queuety\Config;
use Queuety\Queuety;
use Queuety\Scheduler;
use Queuety\Workflow;

/** The plugin's periodic work, a row at a time so that a bad one stops no other. */
final class Chores
{
    /** Another pool is doing such work, so this one has done none. */
    private bool $busy = false;

    public function __construct(private readonly Link $link, private readonly Sequels $sequels)
    {
    }

    /** @return array<string, mixed> */
    public function run(string $chore, int $id): array
    {
        $connection = $this->link->connection;
        match ($chore) {
            'schedule' => self::tick(new OneRowConnection($connection, $id)),
            'deadline' => $this->alone(fn (): mixed => $this->enforceDeadline($id)),
            'overdue' => $this->alone(fn (): mixed => $this->failOverdue($id)),
        };
        return ['busy' => $this->busy];
    }

    public static function tick(OneRowConnection $connection): int
    {
        // The plugin writes a schedule's next run in PHP's zone, which a site may have changed, and it is read as UTC.
        $zone = date_default_timezone_get();
        date_default_timezone_set('UTC');
        try {
            return (new Scheduler($connection, Queuety::queue()))->tick();
        } finally {
            date_default_timezone_set($zone);
        }
    }

    public static function checkDeadline(OneRowConnection $connection, Sequels $sequels): int
    {
        return (new Workflow($connection, ...$sequels->collaborators()))->check_deadlines();
    }

    private function enforceDeadline(int $id): void
    {
        $check = fn (): int => self::checkDeadline(new OneRowConnection($this->sequels->connection, $id), $this->sequels);
        // With nothing due, an earlier try was cut short after it had failed the workflow.
        if ($this->sequels->follow($check, reason: 'deadline') === 0) {
            $this->sequels->finish($id, null);
        }
    }

    private function failOverdue(int $id): void
    {
        $this->sequels->follow(fn (): mixed => $this->sequels->workflows->fail($id, 0, 'Deadline exceeded'), reason: 'deadline');
    }

    /** Runs work in one pool at a time. The lock is on the connection that does it, and ends with it. */
    private function alone(Closure $work): void
    {
        $database = $this->link->rows('SELECT DATABASE() AS name')[0]['name'];
        $table = $this->link->connection->table(Config::table_workflows());
        // A lock's name has at most 64 characters. Pools of every version must agree on it.
        $lock = ['name' => sha1("queuety-pool deadlines $database $table")];
        $this->busy = (int) $this->link->rows('SELECT GET_LOCK(:name, 0) AS taken', $lock)[0]['taken'] !== 1;
        if ($this->busy) {
            return;
        }
        try {
            $work();
        } finally {
            $this->link->rows('SELECT RELEASE_LOCK(:name)', $lock);
        }
    }
}
