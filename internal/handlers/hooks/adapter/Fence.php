<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use Closure;

/**
 * Keeps a process that has lost its claim, as after a long freeze, from beginning the job. Whoever takes a claim over
 * first kills its connection. WordPress would connect again and repeat the statement, so until the job has begun it may not.
 */
final class Fence
{
    private readonly mixed $retries;

    private function __construct()
    {
        $this->retries = $GLOBALS['wpdb']->reconnect_retries;
        $GLOBALS['wpdb']->reconnect_retries = 0;
    }

    /** @param Closure(self): mixed $work May lift the fence before it returns. */
    public static function around(Closure $work): mixed
    {
        $fence = new self();
        try {
            return $work($fence);
        } finally {
            $fence->lift();
        }
    }

    public function lift(): void
    {
        $GLOBALS['wpdb']->reconnect_retries = $this->retries;
    }
}
