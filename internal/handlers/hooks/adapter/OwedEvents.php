<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use QueuetyPool\Loading\EarlyHook;

/**
 * wp-cron.php runs all that was due when it began, whatever those events unschedule. Plugins rely on that: a clean-up that
 * schedules every backup afresh costs no overdue one. So a due event that another event unschedules is still owed its run.
 *
 * It stays in the option, as a single event under a prefixed hook. Under its own, plugins would take it for the next run.
 */
final class OwedEvents
{
    /** Go's package cron has the same. */
    private const PREFIX = 'queuety_pool_owed:';

    /** @var array<int, array<string, array<string, mixed>>> The part of the option that was due when this process's last event began. */
    private static array $due = [];
    private static int $siteId = 0;

    /** The filter stays for good, since an event's shutdown hooks run long after it. */
    public static function watch(): void
    {
        EarlyHook::add('pre_update_option_cron', self::keepInOption(...), PHP_INT_MAX, arguments: 2);
    }

    /** @param array<mixed> $others The option, without the event that begins. */
    public static function noteStartOfEvent(array $others): void
    {
        $now = time();
        self::$due = array_filter($others, static fn (int|string $time): bool => is_int($time) && $time <= $now, ARRAY_FILTER_USE_KEY);
        self::$siteId = get_current_blog_id();
    }

    /** What an action or an operator unschedules is gone. */
    public static function forget(): void
    {
        self::$due = [];
    }

    /** The hook to fire for one that the option has. */
    public static function hookOf(string $stored): string
    {
        return str_starts_with($stored, self::PREFIX) ? substr($stored, strlen(self::PREFIX)) : $stored;
    }

    /** $before is the row as it is now, so it lacks the events that other workers have taken meanwhile. */
    private static function keepInOption(mixed $after, mixed $before): mixed
    {
        if (self::$due === [] || !is_array($after) || get_current_blog_id() !== self::$siteId) {
            return $after;
        }
        $owed = [];
        foreach (self::$due as $time => $hooks) {
            foreach ((array) $hooks as $hook => $events) {
                $waiting = array_intersect_key((array) $events, (array) ($before[$time][$hook] ?? []));
                $removed = array_diff_key($waiting, (array) ($after[$time][$hook] ?? []));
                // Only code that goes through the whole option finds an owed event, and it may go on until that is gone.
                $isOwedAlready = str_starts_with((string) $hook, self::PREFIX);
                foreach ($isOwedAlready ? [] : array_column($removed, 'args') as $args) {
                    $owed[$time][self::PREFIX . $hook][md5(serialize($args))] = ['schedule' => false, 'args' => $args];
                }
            }
        }
        if ($owed !== []) {
            $after = array_replace_recursive($after, $owed);
            uksort($after, 'strnatcasecmp'); // WordPress's order
        }
        return $after;
    }
}
