<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Queuety\Connection;
use Queuety\Enums\LogEvent;
use Queuety\Logger;
use QueuetyPool\ErrorText;

/** Takes the worker's log rows. The started row was written with the claim. */
final class LedgerLogger extends Logger
{
    public function __construct(Connection $connection, private readonly Ledger $ledger)
    {
        parent::__construct($connection);
    }

    /** @param array<string, mixed> $data */
    public function log(LogEvent $event, array $data = []): int
    {
        if ($event === LogEvent::Started || $event === LogEvent::Debug) {
            return 0;
        }
        $row = ['event' => $event->value] + array_intersect_key($data, ['attempt' => 0, 'duration_ms' => 0]);
        if (isset($data['memory_peak_kb'])) {
            $row['memory_peak_kb'] = $data['memory_peak_kb'] - $this->ledger->inheritedKb;
        }
        foreach (['error_message', 'error_class', 'error_trace'] as $column) {
            if (isset($data[$column])) {
                $row[$column] = ErrorText::clean($data[$column]);
            }
        }
        $this->ledger->log($row);
        return 0;
    }
}
