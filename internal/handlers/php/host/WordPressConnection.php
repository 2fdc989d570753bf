<?php

declare(strict_types=1);

namespace QueuetyPool;

use mysqli;
use Throwable;

/**
 * The connection of $wpdb, if the site has one. Statements go straight to mysqli, since $wpdb
 * would spend seconds trying to make a lost connection again, and then end the process.
 */
final class WordPressConnection
{
    private ?OwnerLock $ownerLock = null;

    /** The connection that $ownerLock is for. WordPress makes another when it has lost one. */
    private ?mysqli $locked = null;

    public function holdOwnerLock(?string $owner): void
    {
        $connection = self::current();
        if ($connection !== $this->locked) {
            $this->locked = $connection;
            $this->ownerLock = $connection === null ? null : new OwnerLock('wpdb', static fn (string $sql): mixed => @$connection->query($sql));
        }
        $this->ownerLock?->holdFor($owner);
    }

    /**
     * Ends any transaction that a job has left open.
     *
     * @return bool False if the connection is lost.
     */
    public function rollBack(): bool
    {
        $connection = self::current();
        if ($connection === null) {
            return true;
        }
        $GLOBALS['wpdb']->queries = []; // under SAVEQUERIES it would grow for as long as the process lives
        try {
            $rolledBack = @$connection->rollback();
            return $rolledBack ? @$connection->autocommit(true) : false;
        } catch (Throwable) {
            return false;
        }
    }

    private static function current(): ?mysqli
    {
        $connection = $GLOBALS['wpdb']->dbh ?? null;
        return $connection instanceof mysqli ? $connection : null;
    }
}
