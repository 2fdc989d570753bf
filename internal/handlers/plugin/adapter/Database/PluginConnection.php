<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin\Database;

use PDO;
use PDOException;
use Queuety\Connection;
use QueuetyPool\Address;
use QueuetyPool\OwnerLock;
use QueuetyPool\Plugin\PrivateMembers;
use Throwable;

/** The plugin's own connection, with what the plugin lacks: it is in UTC, and can be made again when it is lost. */
final class PluginConnection
{
    private readonly OwnerLock $ownerLock;

    public function __construct(public readonly Connection $inner)
    {
        $this->ownerLock = new OwnerLock('plugin', fn (string $statement): mixed => $this->pdo()->exec($statement));
        $this->useUtc();
    }

    public function pdo(): PDO
    {
        return $this->inner->pdo();
    }

    /** The full name of one of the plugin's tables. */
    public function table(string $name): string
    {
        return $this->inner->table($name);
    }

    /** @return array<string, mixed> Go's php.Database. */
    public function describe(): array
    {
        $read = fn (string $property): string => PrivateMembers::get(Connection::class, $this->inner, $property);
        return Address::describe($read('host'), $read('user'), $read('password'), $read('dbname'), $this->inner->prefix());
    }

    /**
     * @param array<string, int|string> $parameters
     * @return list<array<string, mixed>>
     */
    public function rows(string $query, array $parameters = []): array
    {
        $statement = $this->pdo()->prepare($query);
        $statement->execute($parameters);
        return $statement->fetchAll();
    }

    /** The error of the last statement, if it failed and someone has caught that. */
    public function lastError(): ?PDOException
    {
        $pdo = $this->pdo();
        // MySQL cannot prepare SHOW ERRORS, and trying to would replace the error.
        $preparesOnServer = $pdo::class === PDO::class && !$pdo->getAttribute(PDO::ATTR_EMULATE_PREPARES);
        if ($preparesOnServer) {
            $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, true);
        }
        try {
            $error = $pdo->query('SHOW ERRORS')->fetchAll()[0] ?? null;
        } finally {
            if ($preparesOnServer) {
                $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, false);
            }
        }
        return $error === null ? null : new PDOException($error['Message'], (int) $error['Code']);
    }

    public function holdOwnerLock(string $owner): void
    {
        if (!$this->ownerLock->isFor($owner)) {
            $this->ownerLock->takeFor($owner);
        }
    }

    /**
     * Ends any transaction that a handler has left open.
     *
     * @return bool False if the connection is lost.
     */
    public function rollBack(): bool
    {
        try {
            $pdo = $this->pdo();
            if ($pdo->inTransaction()) {
                @$pdo->rollBack();
            } else {
                @$pdo->exec('ROLLBACK'); // PDO's own method would throw, and only a statement shows that the connection is alive
            }
            return true;
        } catch (Throwable) {
            return false;
        }
    }

    /** Queuety::init() would do this too, but it forgets the site's handlers. */
    public function reconnect(): void
    {
        PrivateMembers::set(Connection::class, $this->inner, 'pdo', null); // the plugin connects at the next use
        $this->useUtc();
        $this->ownerLock->takeAgain();
    }

    private function useUtc(): void
    {
        $this->pdo()->exec("SET time_zone = '+00:00'");
    }
}
