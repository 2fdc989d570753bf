<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use QueuetyPool\CronOption;

/** WP-Cron's own lock. While it is fresh, neither a visit nor a call of wp-cron.php runs an event. */
final class CronLock
{
    /** Twice the longest time between two calls of hold(). */
    private const SECONDS = 60;

    public static function hold(): void
    {
        // The lock is the time at which it was taken, and a site may have shortened how long that counts.
        $takenAt = microtime(true) + max(self::SECONDS - WP_CRON_LOCK_TIMEOUT, 0);
        set_transient('doing_cron', sprintf('%.6F', $takenAt));
        CronOption::mendCache();
    }
}
