<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

/** The two halves of Go's wordpress.TryCache, each of which runs in a process of its own. */
final class CacheTrial
{
    private const GROUP = 'queuety-pool';

    /** The entry goes by itself, should no process come for it. */
    private const SECONDS = 300;

    public static function leave(string $key): void
    {
        wp_cache_set($key, $key, self::GROUP, self::SECONDS);
    }

    /** @return bool Whether it was there. */
    public static function take(string $key): bool
    {
        $isThere = wp_cache_get($key, self::GROUP, true) === $key;
        wp_cache_delete($key, self::GROUP);
        return $isThere;
    }
}
