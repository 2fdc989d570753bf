<?php

declare(strict_types=1);

namespace QueuetyPool;

use Closure;
use PDO;
use PDOException;
use Queuety\Connection;
use ReflectionProperty;
use Throwable;

/** The plugin's own connection: in UTC, and made again when it is lost in the middle of a job. */
final class Link
{
    /** Deadlock, lock wait, read-only, shutdown, killed, too many connections, and the client's "gone away". */
    private const PASSING = [1213, 1205, 1290, 1053, 1927, 4031, 1040, 2002, 2003, 2006, 2013];
    private const TRIES = 20;

    private bool $nested = false;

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
                    if ($try === self::TRIES || !in_array($code, self::PASSING, true) || $began && !$repeatable) {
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
    }
}
