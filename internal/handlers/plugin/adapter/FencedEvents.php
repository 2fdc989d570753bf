<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Queuety\WorkflowEventLog;
use QueuetyPool\ErrorText;

/** The workflow timeline, with text that fits and no second start for a failure settled afterwards. */
final class FencedEvents extends WorkflowEventLog
{
    public function __construct(private readonly Link $link, private readonly Ledger $ledger)
    {
        parent::__construct($link->connection);
    }

    public function record_step_started(mixed ...$arguments): void
    {
        if ($this->ledger->trap === null) {
            $this->link->attempt($this->ledger->flush(...), fn (): mixed => parent::record_step_started(...$arguments));
        }
    }

    public function record_step_failed(mixed ...$arguments): void
    {
        $arguments['error'] = array_map(ErrorText::clean(...), $arguments['error']);
        $arguments['handler'] = $this->ledger->handler;
        $this->link->write($this->ledger->flush(...), true, fn (): mixed => parent::record_step_failed(...$arguments));
    }
}
