<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use PDO;
use Queuety\Connection;

/** The plugin's connection, on which a sweep over a whole table sees one row of it. */
final class OneRowConnection extends Connection
{
    public readonly OneRowPdo $narrowing;

    public function __construct(private readonly Connection $real, int $id)
    {
        parent::__construct('', '', '', '', $real->prefix(), $real->table_prefix());
        $this->narrowing = new OneRowPdo($real->pdo(), $id);
    }

    public function pdo(): PDO
    {
        return $this->narrowing;
    }

    public function table(string $name): string
    {
        return $this->real->table($name);
    }
}
