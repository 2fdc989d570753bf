<?php

declare(strict_types=1);

namespace QueuetyPool;

use Closure;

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

    /** Should PHP die before this returns, Go takes the mark back and the job runs later. So none of the job's own code may run in it. */
    public static function mark(Closure $writeMark): mixed
    {
        self::$channel->send(['stage' => 'starting']);
        $result = $writeMark();
        if (!self::$channel->send(['stage' => 'begun'])) {
            exit(1); // Go would have it run a second time
        }
        return $result;
    }
}
