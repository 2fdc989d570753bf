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
    private readonly OwnerLock $ownerLock;

    /** The connection that has the lock. WordPress makes another when it has lost one. */
    private ?mysqli $locked = null;

    private readonly bool $wasConnectedAtBoot;
    private int $queryCountAtUnlock = 0;

    public function __construct()
    {
        $this->wasConnectedAtBoot = self::current() !== null;
        $this->ownerLock = new OwnerLock('wpdb', fn (string $statement): mixed => @$this->locked?->query($statement));
    }

    public function holdOwnerLock(string $owner): void
    {
        $connection = self::current();
        $holdsIt = $connection === $this->locked && $this->ownerLock->isFor($owner);
        if (!$holdsIt) {
            $this->locked = $connection;
            $this->ownerLock->takeFor($owner);
        }
    }

    /**
     * Ends any transaction that a job has left open, and frees any tables that it has left locked.
     *
     * @return bool False if the connection is lost or closed.
     */
    public function rollBack(): bool
    {
        $connection = self::current();
        if ($connection === null) {
            // After $wpdb->close(), WordPress does not connect again, and every query fails without a word.
            return !$this->wasConnectedAtBoot;
        }
        $GLOBALS['wpdb']->queries = []; // under SAVEQUERIES it would grow for as long as the process lives
        try {
            // The rollback comes first, since either of the other statements would commit.
            $rolledBack = @$connection->rollback();
            if (!$rolledBack) {
                return false;
            }
            $this->unlockTables($connection);
            return @$connection->autocommit(true);
        } catch (Throwable) {
            return false;
        }
    }

    /** A request in which $wpdb has made no query has locked nothing, and is spared the round trip. */
    private function unlockTables(mysqli $connection): void
    {
        $queryCount = $GLOBALS['wpdb']->num_queries;
        if ($queryCount !== $this->queryCountAtUnlock) {
            $this->queryCountAtUnlock = $queryCount;
            @$connection->query('UNLOCK TABLES');
        }
    }

    private static function current(): ?mysqli
    {
        $connection = $GLOBALS['wpdb']->dbh ?? null;
        return $connection instanceof mysqli ? $connection : null;
    }
}
