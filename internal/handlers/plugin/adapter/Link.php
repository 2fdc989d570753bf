<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Closure;
use PDO;
use PDOException;
use Queuety\Connection;
use QueuetyPool\Address;
use ReflectionProperty;
use Throwable;

/** The plugin's own connection: in UTC, and made again when it is lost in the middle of a job. */
final class Link
{
    /** Conflicts, lock wait, read-only, shutdown, killed, too many connections, and the client's "gone away". */
    private const PASSING = [1213, 1020, 1205, 1290, 1792, 1836, 1053, 1927, 4031, 1040, 1203, 1226, 2002, 2003, 2006, 2013];
    private const UNSTORABLE_TEXT = [1366, 3988];
    private const TRIES = 20;

    private bool $nested = false;

    /** Called for each new connection. */
    public ?Closure $onReconnect = null;

    /** Called with the message of a passing error that a write is given up for. */
    public ?Closure $onPassingError = null;

    public function __construct(public readonly Connection $connection)
    {
        $this->pdo()->exec("SET time_zone = '+00:00'");
    }

    public function pdo(): PDO
    {
        return $this->connection->pdo();
    }

    /** @return array<string, mixed> */
    public function describe(): array
    {
        $read = fn (string $name): string => (new ReflectionProperty(Connection::class, $name))->getValue($this->connection);
        return Address::describe($read('host'), $read('user'), $read('password'), $read('dbname'), $this->connection->prefix());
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
        // MySQL cannot prepare this statement, and trying to would replace the error.
        $prepares = $pdo::class === PDO::class && !$pdo->getAttribute(PDO::ATTR_EMULATE_PREPARES);
        $prepares && $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, true);
        try {
            $error = $pdo->query('SHOW ERRORS')->fetchAll()[0] ?? null;
        } finally {
            $prepares && $pdo->setAttribute(PDO::ATTR_EMULATE_PREPARES, false);
        }
        return $error === null ? null : new PDOException($error['Message'], (int) $error['Code']);
    }

    /** Ends any transaction that a handler left open, and reports whether the connection is alive. */
    public function rollBack(): bool
    {
        try {
            $pdo = $this->pdo();
            $pdo->inTransaction() ? @$pdo->rollBack() : @$pdo->exec('ROLLBACK');
            return true;
        } catch (Throwable) {
            return false;
        }
    }

    /**
     * Runs one of the plugin's writes, once $fence has shown the claim to stand and the database to be up.
     * Only a write that is $repeatable is tried again after a lost connection, which may have committed it.
     */
    public function write(Closure $fence, bool $repeatable, Closure $write): mixed
    {
        if ($this->nested) {
            return $write();
        }
        $this->nested = true;
        try {
            for ($try = 1;; $try++) {
                $began = false;
                try {
                    $alive = $this->rollBack();
                    $fence();
                    $alive && $try === 1 || $this->reconnect();
                    $began = true;
                    return $write();
                } catch (PDOException $error) {
                    $code = (int) ($error->errorInfo[1] ?? $error->getCode());
                    $mayPass = in_array($code, self::PASSING, true) || (in_array($code, self::UNSTORABLE_TEXT, true) && StorableText::simplifyFromNowOn());
                    if ($try === self::TRIES || !$mayPass || ($began && !$repeatable)) {
                        in_array($code, self::PASSING, true) && $this->onPassingError?->__invoke($error->getMessage());
                        throw $error;
                    }
                    usleep(20_000 * $try);
                }
            }
        } finally {
            $this->nested = false;
        }
    }

    /** Runs a read or a plain insert, and takes the longer way of write() only if it fails. */
    public function attempt(Closure $fence, Closure $statement): mixed
    {
        try {
            return $statement();
        } catch (PDOException $error) {
            return $this->nested ? throw $error : $this->write($fence, true, $statement);
        }
    }

    /** Queuety::init() would do this too, but it forgets the site's handlers. */
    private function reconnect(): void
    {
        (new ReflectionProperty(Connection::class, 'pdo'))->setValue($this->connection, null);
        $this->pdo()->exec("SET time_zone = '+00:00'");
        $this->onReconnect?->__invoke();
    }
}
