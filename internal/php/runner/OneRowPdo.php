<?php

declare(strict_types=1);

namespace QueuetyPool;

use PDO;
use PDOStatement;

/** Narrows the first query that it is given, a sweep's list of due rows, to one id. */
final class OneRowPdo extends PDO
{
    public bool $narrowed = false;

    public function __construct(private readonly PDO $real, private readonly int $id)
    {
    }

    /** @param array<int, mixed> $options */
    public function prepare(string $query, array $options = []): PDOStatement|false
    {
        if (!$this->narrowed) {
            $query = preg_replace('/^\s*SELECT \* FROM \S+\s+WHERE\s(?!.*\bOR\b)/s', "\${0}id = $this->id AND ", $query, 1, $count);
            $this->narrowed = $count === 1 || throw new Refusal('a sweep does not begin by listing its rows');
        }
        return $this->real->prepare($query, $options);
    }

    public function query(string $query, ?int $fetchMode = null, mixed ...$fetchModeArgs): PDOStatement|false
    {
        return $this->real->query($query, $fetchMode, ...$fetchModeArgs);
    }

    public function exec(string $statement): int|false
    {
        return $this->real->exec($statement);
    }

    public function lastInsertId(?string $name = null): string|false
    {
        return $this->real->lastInsertId($name);
    }

    public function beginTransaction(): bool
    {
        return $this->real->beginTransaction();
    }

    public function commit(): bool
    {
        return $this->real->commit();
    }

    public function rollBack(): bool
    {
        return $this->real->rollBack();
    }

    public function inTransaction(): bool
    {
        return $this->real->inTransaction();
    }
}
