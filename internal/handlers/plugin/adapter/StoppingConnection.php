<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use PDO;
use Queuety\Connection;
use QueuetyPool\WorkflowHasFailed;

/**
 * The plugin's connection, on which the commit that fails a workflow throws WorkflowHasFailed. The plugin would
 * go on to run all compensations in one go, so that one which hangs or dies would take the rest with it.
 */
final class StoppingConnection extends Connection
{
    /** The workflow that the open transaction fails. Its logger says so. */
    public ?int $failing = null;

    public function __construct(private readonly Connection $real)
    {
        parent::__construct('', '', '', '', $real->prefix(), $real->table_prefix());
    }

    public function pdo(): PDO
    {
        return new class ($this->real->pdo(), $this) extends ProxyPdo {
            public function __construct(PDO $real, private readonly StoppingConnection $connection)
            {
                parent::__construct($real);
            }

            public function beginTransaction(): bool
            {
                $this->connection->failing = null;
                return $this->real->beginTransaction();
            }

            public function commit(): bool
            {
                [$failing, $this->connection->failing] = [$this->connection->failing, null];
                $committed = $this->real->commit();
                return $failing === null ? $committed : throw new WorkflowHasFailed($failing);
            }
        };
    }

    public function table(string $name): string
    {
        return $this->real->table($name);
    }
}
