<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use QueuetyPool\CronOption;

/** WP-Cron's own lock. While it is fresh, neither a visit nor a call of wp-cron.php runs an event. */
final class CronLock
{
    /** Twice the longest time between two calls of hold(). */
    private const SECONDS = 60;

    private static int $heldAt = 0;

    /** For the process of an event, which may run many. */
    public static function holdUnlessFresh(): void
    {
        if (time() - self::$heldAt > self::SECONDS / 3) {
            self::hold();
        }
    }

    public static function hold(): void
    {
        self::$heldAt = time();
        // The lock is the time at which it was taken, and a site may have shortened how long that counts.
        $takenAt = microtime(true) + max(self::SECONDS - WP_CRON_LOCK_TIMEOUT, 0);
        set_transient('doing_cron', sprintf('%.6F', $takenAt));
        CronOption::mendCache();
    }
}
