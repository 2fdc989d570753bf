<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use QueuetyPool\ErrorText;
use Throwable;

/** What a request has come to so far. It is Go's wordpress.Reply, which has the meanings. */
final class Report
{
    public bool $missing = false;
    public bool $unbegun = false;
    public bool $returned = false;
    public bool $completed = false;
    public bool $found = false;
    public bool $yielded = false;
    public ?string $error = null;
    public ?string $trace = null;
    public ?string $escaped = null;
    public ?string $blind = null;
    public ?string $unrepeated = null;

    /** The first error is the cause of any others. */
    public function fail(Throwable $error, string $prefix = ''): void
    {
        $this->error ??= ErrorText::clean($prefix . ($error->getMessage() ?: ($error->getPrevious() ?? $error)::class));
        // Action Scheduler wraps what a callback throws, so the first cause is where it went wrong.
        $cause = $error->getPrevious() ?? $error;
        $this->trace ??= ErrorText::clean($cause::class . " in {$cause->getFile()}:{$cause->getLine()}\n{$cause->getTraceAsString()}");
    }
}
