<?php

declare(strict_types=1);

namespace QueuetyPool;

/** Adds hooks before WordPress has loaded. */
final class Hook
{
    public static function add(string $name, callable $callback, int $priority = 10, int $arguments = 1): void
    {
        // A prepended file may have loaded the hook API already.
        if (class_exists('WP_Hook', false)) {
            add_filter($name, $callback, $priority, $arguments);
            return;
        }
        // WordPress adopts the hooks that it finds in this global when it starts.
        $GLOBALS['wp_filter'][$name][$priority][] = ['function' => $callback, 'accepted_args' => $arguments];
    }

    /**
     * Runs the callback once, when wp-config.php has been read and WordPress is about to set up PHP's error reporting.
     * A callback that returns false has done that in its place.
     */
    public static function afterConfig(callable $callback): void
    {
        $done = false;
        self::add('enable_wp_debug_mode_checks', static function (mixed $checks) use ($callback, &$done): mixed {
            if ($done) {
                return $checks;
            }
            $done = true;
            return $callback() ?? $checks;
        });
    }
}
