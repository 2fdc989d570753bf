<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Queuety\Connection;
use Queuety\Queue;

/** Takes the worker's transitions, which the plugin would write by id alone. */
final class LedgerQueue extends Queue
{
    public function __construct(Connection $connection, private readonly Ledger $ledger)
    {
        parent::__construct($connection);
    }

    public function complete(int $job_id): void
    {
        $this->ledger->decide('completed');
    }

    public function retry(int $job_id, int $delay_sec = 0): void
    {
        $this->ledger->retry($delay_sec);
    }

    public function bury(int $job_id, string $error_message): void
    {
        $this->ledger->excuse($error_message);
        $this->ledger->decide('buried', error: $error_message);
        $this->ledger->flush(); // failed() and the chain's catch come next, and may die
    }
}
