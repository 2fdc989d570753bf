<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use PDO;
use PDOStatement;
use QueuetyPool\Refusal;

/** Narrows the first query that it is given, a sweep's list of due rows, to one id. */
final class OneRowPdo extends ProxyPdo
{
    public bool $narrowed = false;

    public function __construct(PDO $real, private readonly int $id)
    {
        parent::__construct($real);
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
}
