<?php

declare(strict_types=1);

namespace QueuetyPool\Loading;

/**
 * The memory_limit of actions and events. Plugins size their batches by it, and it ends a leak before the server suffers.
 * The command line's php.ini often has none, which says nothing of the site, so only the site itself can lift it.
 */
final class MemoryLimit
{
    private const LEAST = '512M';
    private const NONE = -1;

    /** The highest finite limit so far. */
    private static string $highest = self::LEAST;

    /** Sets the highest of our least, any finite limit that PHP has had, and WP_MAX_MEMORY_LIMIT. */
    public static function raise(): void
    {
        $ofSite = defined('WP_MAX_MEMORY_LIMIT') ? (string) WP_MAX_MEMORY_LIMIT : self::LEAST;
        foreach ([(string) ini_get('memory_limit'), $ofSite] as $limit) {
            if (self::bytes($limit) > self::bytes(self::$highest)) {
                self::$highest = $limit;
            }
        }
        @ini_set('memory_limit', self::bytes($ofSite) === self::NONE ? (string) self::NONE : self::$highest);
    }

    private static function bytes(string $limit): int
    {
        return @ini_parse_quantity($limit);
    }
}
