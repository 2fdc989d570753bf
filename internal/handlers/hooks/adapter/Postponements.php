<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use Closure;
use QueuetyPool\CronOption;
use QueuetyPool\FailedStatement;

/**
 * Keeps the run of a due event that another event unschedules and then schedules for later. wp-cron.php runs all that was due
 * when it began, so a plugin's clean-up may schedule everything afresh without costing an overdue backup.
 */
final class Postponements
{
    private readonly int $began;
    private readonly int $siteId;

    /** @var array<string, array{time: int, hook: string, key: string, args: mixed, later?: int}> The due events that were unscheduled. */
    private array $removed = [];

    private function __construct()
    {
        $this->began = time();
        $this->siteId = get_current_blog_id();
    }

    /** Only this process's own changes count: an event that another worker takes meanwhile has had its run. */
    public static function around(Closure $fire): void
    {
        $postponements = new self();
        TemporaryHooks::around(['update_option_cron' => $postponements->noteChange(...)], PHP_INT_MIN, $fire);
        $postponements->keepRuns();
    }

    private function noteChange(mixed $before, mixed $after): void
    {
        if (!is_array($before) || !is_array($after) || get_current_blog_id() !== $this->siteId) {
            return;
        }
        foreach ($this->removed as $name => ['hook' => $hook, 'key' => $key]) {
            foreach ($after as $time => $hooks) {
                if (isset($hooks[$hook][$key]) && !isset($before[$time][$hook][$key])) {
                    $this->removed[$name]['later'] = (int) $time;
                }
            }
        }
        foreach ($before as $time => $hooks) {
            $wasDue = is_int($time) && $time <= $this->began;
            foreach ($wasDue && $hooks !== ($after[$time] ?? null) ? $hooks : [] as $hook => $events) {
                foreach (array_diff_key($events, $after[$time][$hook] ?? []) as $key => $event) {
                    $this->removed["$key $hook"] = ['time' => $time, 'hook' => (string) $hook, 'key' => (string) $key, 'args' => $event['args']];
                }
            }
        }
    }

    private function keepRuns(): void
    {
        $postponed = array_filter($this->removed, static fn (array $event): bool => ($event['later'] ?? 0) > time());
        if ($postponed === []) {
            return;
        }
        $isElsewhere = get_current_blog_id() !== $this->siteId;
        $isElsewhere && switch_to_blog($this->siteId);
        try {
            foreach ($postponed as $event) {
                CronOption::locked(static fn (): mixed => self::putBack(...$event));
            }
        } finally {
            $isElsewhere && restore_current_blog();
        }
    }

    /** wp_schedule_single_event() would refuse it as a duplicate, if the later one is near. */
    private static function putBack(int $time, string $hook, string $key, mixed $args, int $later): void
    {
        $all = _get_cron_array();
        // Under its old time it would be the job of a worker that has just found it gone.
        $newTime = max(time(), $time + 1);
        $wasCancelledOrUndone = !isset($all[$later][$hook][$key]);
        if ($wasCancelledOrUndone || isset($all[$newTime][$hook][$key])) {
            return;
        }
        $all[$newTime][$hook][$key] = ['schedule' => false, 'args' => $args];
        uksort($all, 'strnatcasecmp'); // WordPress's order
        if (!_set_cron_array($all)) {
            throw new FailedStatement("the due event $hook, which it has postponed, could not be kept");
        }
    }
}
