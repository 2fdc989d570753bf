<?php

declare(strict_types=1);

namespace QueuetyPool;

use PDOException;
use Queuety\BatchManager;

/** Counts a member only after its outcome has been written under its claim, and so only once. */
final class FencedBatches extends BatchManager
{
    public function __construct(private readonly Link $link, private readonly Ledger $ledger)
    {
        parent::__construct($link->connection);
    }

    public function record_completion(int $batch_id): void
    {
        try {
            $this->link->write($this->ledger->flush(...), false, fn (): mixed => parent::record_completion($batch_id));
        } catch (PDOException $error) {
            // Counting again might count twice, and the job has not failed. Housekeeping ends the batch.
            error_log("batch $batch_id may not have been counted: {$error->getMessage()}");
        }
    }

    public function record_failure(int $batch_id, int $job_id): void
    {
        $this->link->write($this->ledger->flush(...), true, fn (): mixed => parent::record_failure($batch_id, $job_id));
    }
}
