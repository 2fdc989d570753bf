<?php

declare(strict_types=1);

namespace QueuetyPool;

/**
 * Tells Go whether a job that is marked as started has begun. The mark cannot say so, since PHP may die while it is written.
 * A line in the pipe costs no round trip, and outlives the process.
 */
final class JobStart
{
    private static Channel $channel;

    public static function reportTo(Channel $channel): void
    {
        self::$channel = $channel;
    }

    /** Comes before the mark. Should PHP die from now on, Go takes the mark back and the job runs later. */
    public static function announce(string $undo = ''): void
    {
        self::$channel->send(['stage' => 'starting', 'undo' => $undo]);
    }

    /** Ends that, and must come before any of the job's own code. */
    public static function confirm(): void
    {
        if (!self::$channel->send(['stage' => 'begun'])) {
            exit(1); // Go would have it run a second time
        }
    }
}
