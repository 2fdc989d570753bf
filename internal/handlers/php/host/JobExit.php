<?php

declare(strict_types=1);

namespace QueuetyPool;

use Closure;

/** Says whether exit() is a way for the running job to complete. It is for an event, as nothing in wp-cron.php judges how one ends. */
final class JobExit
{
    private static bool $completesJob = false;

    public static function completes(Closure $job): void
    {
        self::$completesJob = true;
        try {
            $job();
        } finally {
            self::$completesJob = false; // exit() runs no finally block
        }
    }

    public static function completesJob(): bool
    {
        return self::$completesJob;
    }
}
