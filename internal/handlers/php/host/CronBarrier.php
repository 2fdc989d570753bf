<?php

declare(strict_types=1);

namespace QueuetyPool;

/**
 * Keeps the site's own runner out where WP-Cron's lock has gone, as after a flush of the object cache.
 *
 * It is a time without events, written as "0.1799999999e10". WordPress sorts the times as text, which puts this one first, and looks for due
 * events only up to the first time that is yet to come. So it finds none until then, in any copy that a request has. After that it is ignored.
 */
final class CronBarrier
{
    private const KEY = '/^0\.(\d{10})e10$/';

    /**
     * @param array<mixed> $option
     * @return int Zero if it has none, or a plugin has sorted that to another place.
     */
    public static function endIn(array $option): int
    {
        return preg_match(self::KEY, (string) array_key_first($option), $match) === 1 ? (int) $match[1] : 0;
    }

    /**
     * @param array<mixed> $option
     * @param int $end A time that has passed means no barrier.
     * @return array<mixed>
     */
    public static function set(array $option, int $end): array
    {
        $barrier = $end > time() ? ["0.{$end}e10" => []] : [];
        return $barrier + array_diff_key($option, array_flip(preg_grep(self::KEY, array_keys($option, [], true))));
    }
}
