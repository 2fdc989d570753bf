<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use QueuetyPool\CronEvents;
use QueuetyPool\CronOption;
use QueuetyPool\FailedStatement;

/**
 * Schedules one more run of an event, as for a retry.
 *
 * Plugins check the schedule of their hook's first event, and clear the hook if that is a single one.
 * So a run ahead of a series takes the place of that series' event, and remembers when the series goes on.
 */
final class ExtraRun
{
    /** Go's package cron has the same. */
    private const SERIES_TIME = 'queuety_pool_series_time';

    /**
     * WordPress's own function would refuse it as a duplicate, if its series has a run within ten minutes.
     *
     * @param array<mixed> $args
     */
    public static function schedule(array $args, string $time, string $hook, string $key): void
    {
        CronOption::locked(static function () use ($args, $time, $hook, $key): void {
            $all = _get_cron_array();
            if (isset($all[$time][$hook][$key])) {
                return;
            }
            $isOfLaterSeries = static fn (array $entry): bool => $entry['name'] === "$key $hook"
                && $entry['time'] > $time && !empty($entry['event']['schedule']) && self::seriesTime($entry['event']) === null;
            $series = current(array_filter(CronEvents::of($all), $isOfLaterSeries));
            if ($series === false) {
                self::store($all, ['schedule' => false, 'args' => $args], $time, $hook, $key);
            } else {
                $inItsPlace = $series['event'] + [self::SERIES_TIME => (int) $series['time']];
                self::store(CronEvents::without($all, [$series]), $inItsPlace, $time, $hook, $key);
            }
        });
    }

    /**
     * Stores an event that has just been taken out, at an earlier time. The caller must have the option's lock.
     *
     * @param array<string, mixed> $event
     */
    public static function bringForward(array $event, int $from, int $to, string $hook): void
    {
        $series = empty($event['schedule']) ? [] : [self::SERIES_TIME => $from + $event['interval']];
        self::store(_get_cron_array(), $event + $series, (string) $to, $hook, md5(serialize($event['args'])));
    }

    /**
     * @param array<mixed> $all
     * @param array<string, mixed> $event
     */
    private static function store(array $all, array $event, string $time, string $hook, string $key): void
    {
        if (!_set_cron_array(CronEvents::with($all, [compact('time', 'hook', 'key', 'event')]))) {
            throw new FailedStatement('the cron option could not be written');
        }
    }

    /**
     * @param array<string, mixed> $event
     * @return int|null When its series goes on, if it has taken the place of one.
     */
    public static function seriesTime(array $event): ?int
    {
        return $event[self::SERIES_TIME] ?? null;
    }
}
