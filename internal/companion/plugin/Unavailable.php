<?php

declare(strict_types=1);

namespace QueuetyPoolCompanion;

/** The companion cannot do its part, so WordPress goes on as it would without it. */
final class Unavailable extends \RuntimeException
{
    /** Whether WordPress's own write would have failed too. To try that now would only wait again, or undo what the winner wrote. */
    public bool $isFinal;

    public function __construct(string $message, bool $isFinal = false)
    {
        parent::__construct($message);
        $this->isFinal = $isFinal;
        if ($isFinal) {
            error_log("queuety-pool companion: a change to WP-Cron's events could not be saved: $message");
        }
    }
}
