<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use QueuetyPool\CronOption;
use QueuetyPool\Loading\EarlyHook;

/**
 * wp-cron.php runs all that was due when it began, whatever its events and actions unschedule. Plugins rely on that: a clean-up
 * that schedules every backup afresh costs no overdue one. So a due event that a job unschedules is still owed its run.
 *
 * It stays in the option, as a single event under a prefixed hook. Under its own, plugins would take it for the next run.
 */
final class OwedEvents
{
    /** Go's package cron has the same. */
    private const PREFIX = 'queuety_pool_owed:';

    /** That of this process's last job, unless other work has followed it. */
    private static ?self $current = null;

    /** @var array<string, true> The entries that the job may remove for good, by their three keys. */
    private array $removable = [];

    private function __construct(private readonly int $began, private readonly int $siteId)
    {
    }

    /** The filter stays for good, since a job's shutdown hooks run long after it. */
    public static function watch(): void
    {
        $amend = static fn (mixed $after, mixed $before): mixed => self::$current?->amend($after, $before) ?? $after;
        EarlyHook::add('pre_update_option_cron', $amend, PHP_INT_MAX, arguments: 2);
    }

    public static function noteStartOfJob(): void
    {
        self::$current = new self(time(), get_current_blog_id());
    }

    /** What the pool or an operator takes out of the option is gone. */
    public static function forgetJob(): void
    {
        self::$current = null;
    }

    /** The hook to fire for one that the option has. */
    public static function hookOf(string $stored): string
    {
        return str_starts_with($stored, self::PREFIX) ? substr($stored, strlen(self::PREFIX)) : $stored;
    }

    /** Gives them their own hooks back, or wp-cron.php would drop them unrun. */
    public static function handOver(): void
    {
        if (!str_contains(serialize(_get_cron_array()), self::PREFIX)) {
            return; // a stop need not wait for the row's lock
        }
        CronOption::locked(static function (): void {
            $all = _get_cron_array();
            foreach ($all as $time => $hooks) {
                foreach ((array) $hooks as $hook => $events) {
                    $own = self::hookOf((string) $hook);
                    if ($own !== (string) $hook) {
                        $all[$time][$own] = ($all[$time][$own] ?? []) + $events;
                        unset($all[$time][$hook]);
                    }
                }
            }
            _set_cron_array($all);
        });
    }

    /** $before is the row as it is now, so it lacks the events that other workers have taken meanwhile. */
    private function amend(mixed $after, mixed $before): mixed
    {
        if (!is_array($after) || !is_array($before) || get_current_blog_id() !== $this->siteId) {
            return $after;
        }
        [$removed, $added] = [$this->dueOnlyIn($before, $after), $this->dueOnlyIn($after, $before)];
        foreach (array_diff_key($removed, $this->removable) as $name => [$time, $hook, $key]) {
            $after = self::withOwed($after, $time, $hook, $key, $before[$time][$hook][$key]['args']);
            // Only code that goes through the whole option finds an owed event, and it may go on until that is gone.
            if (str_starts_with($hook, self::PREFIX)) {
                $this->removable[$name] = true;
            }
        }
        foreach ($added as $name => [$time, $hook, $key]) {
            $isPutBack = isset($after[$time][self::PREFIX . $hook][$key]);
            if ($isPutBack) {
                unset($after[$time][self::PREFIX . $hook][$key]);
                $after[$time] = array_filter($after[$time]);
            } else {
                $this->removable[$name] = true; // the job's own, which wp-cron.php would not have in its list
            }
        }
        return $after;
    }

    /**
     * One run is owed at most. Jobs that each clear an event and schedule it for now would otherwise pile up its runs.
     *
     * @param array<mixed> $option
     * @param array<mixed> $args
     * @return array<mixed>
     */
    private static function withOwed(array $option, int $time, string $hook, string $key, array $args): array
    {
        $owedHook = self::PREFIX . self::hookOf($hook);
        if (array_filter($option, static fn (mixed $hooks): bool => isset($hooks[$owedHook][$key])) === []) {
            $option[$time][$owedHook][$key] = ['schedule' => false, 'args' => $args];
            uksort($option, 'strnatcasecmp'); // WordPress's order
        }
        return $option;
    }

    /**
     * @param array<mixed> $option
     * @param array<mixed> $other
     * @return array<string, array{int, string, string}> The keys of the entries that were due when the job began, and that the other lacks.
     */
    private function dueOnlyIn(array $option, array $other): array
    {
        $entries = [];
        foreach ($option as $time => $hooks) {
            foreach (is_int($time) && $time <= $this->began ? (array) $hooks : [] as $hook => $events) {
                foreach (array_diff_key((array) $events, (array) ($other[$time][$hook] ?? [])) as $key => $event) {
                    if (is_array($event['args'] ?? null)) {
                        $entries["$time $key $hook"] = [$time, (string) $hook, (string) $key];
                    }
                }
            }
        }
        return $entries;
    }
}
