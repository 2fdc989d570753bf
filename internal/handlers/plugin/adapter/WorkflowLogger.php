<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Queuety\Enums\LogEvent;
use Queuety\Logger;

/** Says where the job ran, in the rows that a workflow writes inside its own transaction. */
final class WorkflowLogger extends Logger
{
    public function __construct(private readonly StoppingConnection $connection, private readonly Ledger $ledger)
    {
        parent::__construct($connection);
    }

    /** @param array<string, mixed> $data */
    public function log(LogEvent $event, array $data = []): int
    {
        if ($event === LogEvent::Completed && $this->ledger->context !== '') {
            $data['context'] ??= $this->ledger->context;
        }
        if ($event === LogEvent::WorkflowFailed) {
            $this->connection->failing = $data['workflow_id'];
        }
        if (isset($data['memory_peak_kb'])) {
            $data['memory_peak_kb'] -= $this->ledger->inheritedKb;
        }
        if (isset($data['error_message'])) {
            $data['error_message'] = StorableText::of($data['error_message']);
        }
        return parent::log($event, $data);
    }
}
