<?php

declare(strict_types=1);

namespace QueuetyPool;

use Closure;
use Queuety\Config;
use Queuety\Queuety;
use Queuety\Scheduler;
use Queuety\Workflow;

/** The plugin's periodic work, a row at a time so that a bad one stops no other. */
final class Chores
{
    public function __construct(private readonly Link $link)
    {
    }

    /** @return array<string, mixed> */
    public function run(string $chore, int $id): array
    {
        $connection = $this->link->connection;
        match ($chore) {
            'schedule' => self::tick(new OneRowConnection($connection, $id)),
            'deadline' => $this->alone(static fn (): int => self::checkDeadline(new OneRowConnection($connection, $id))),
            'overdue' => $this->alone(static fn (): mixed => Queuety::workflow_manager()->fail($id, 0, 'Deadline exceeded')),
            'batch' => $this->recount($id),
        };
        return [];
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

    public static function checkDeadline(OneRowConnection $connection): int
    {
        return (new Workflow(
            $connection,
            Queuety::queue(),
            Queuety::logger(),
            Queuety::cache(),
            Queuety::workflow_events(),
            Queuety::artifacts(),
        ))->check_deadlines();
    }

    /** Runs work in one pool at a time. The lock is on the connection that does it, and ends with it. */
    private function alone(Closure $work): void
    {
        $name = "SHA1(CONCAT('queuety-pool deadlines ', DATABASE(), ' ', :table_name))";
        $table = ['table_name' => $this->link->connection->table(Config::table_workflows())];
        if ((int) $this->rows("SELECT GET_LOCK($name, 0) AS taken", $table)[0]['taken'] !== 1) {
            return;
        }
        try {
            $work();
        } finally {
            $this->rows("SELECT RELEASE_LOCK($name)", $table);
        }
    }

    /** Counts the members that a dead process left uncounted. The plugin ignores a repeated failure. */
    private function recount(int $id): void
    {
        $batches = Queuety::batch_manager();
        $jobs = $this->link->connection->table(Config::table_jobs());
        // Read before the failures, so that one which comes in between is not taken for a success.
        $members = $this->rows("SELECT COUNT(*) AS total, SUM(status IN ('pending', 'processing')) AS live
            FROM $jobs WHERE batch_id = :batch", ['batch' => $id])[0];
        foreach ($this->rows("SELECT id FROM $jobs WHERE batch_id = :batch AND status = 'buried'", ['batch' => $id]) as $row) {
            $batches->record_failure($id, (int) $row['id']);
        }
        // Successes have no names, so they can be made up only once no member is left to count itself.
        $batch = $batches->find($id);
        if ($batch !== null && (int) $members['live'] === 0 && (int) $members['total'] >= $batch->total_jobs) {
            for ($left = $batch->pending_jobs; $left > 0; $left--) {
                $batches->record_completion($id);
            }
        }
    }

    /**
     * @param array<string, int|string> $parameters
     * @return list<array<string, mixed>>
     */
    private function rows(string $query, array $parameters): array
    {
        $statement = $this->link->pdo()->prepare($query);
        $statement->execute($parameters);
        return $statement->fetchAll();
    }
}
