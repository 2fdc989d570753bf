<?php

declare(strict_types=1);

namespace QueuetyPoolCompanion;

/** Sends statements through $wpdb to the primary, and prints no error. */
final class Database
{
    /** HyperDB has the second. LudicrousDB has both, and calls that one deprecated. */
    private const WAYS_TO_PRIMARY = ['send_reads_to_primaries', 'send_reads_to_masters'];

    /** The row has changed since the caller's snapshot, the wait for its lock has timed out, or there was a deadlock. */
    private const CONFLICTS = [1020, 1205, 1213];

    /** A drop-in for replicas may not have connected yet. One for SQLite would take a savepoint for a transaction. */
    public static function isMySql(): bool
    {
        return self::connection() !== null || self::wayToPrimary() !== null;
    }

    /** The connection of the last statement. */
    public static function connection(): ?\mysqli
    {
        $connection = $GLOBALS['wpdb']->dbh ?? null;
        return $connection instanceof \mysqli ? $connection : null;
    }

    /** @throws Unavailable */
    public static function run(string $statement): void
    {
        self::quietly(static fn () => $GLOBALS['wpdb']->query($statement));
    }

    /** @throws Unavailable */
    public static function readCron(string $table, string $locking = ''): string
    {
        $method = self::wayToPrimary();
        if ($method !== null) {
            $GLOBALS['wpdb']->$method();
        }
        self::run("SELECT option_value FROM $table WHERE option_name = 'cron' $locking");
        return (string) $GLOBALS['wpdb']->get_var();
    }

    /** @throws Unavailable */
    public static function writeCron(string $table, string $text): void
    {
        self::quietly(static fn () => $GLOBALS['wpdb']->update($table, ['option_value' => $text], ['option_name' => 'cron']));
    }

    /**
     * MySQL has no variable that says so. Outside a transaction, a savepoint is gone as soon as it has been set.
     *
     * @throws Unavailable
     */
    public static function isInTransaction(): bool
    {
        self::run('SAVEPOINT queuety_pool_companion');
        return self::succeedsOn(self::connection(), 'RELEASE SAVEPOINT queuety_pool_companion');
    }

    /** Goes around $wpdb, whose failures a query monitor would list. */
    public static function succeedsOn(?\mysqli $connection, string $statement): bool
    {
        try {
            return $connection !== null && @$connection->query($statement) !== false;
        } catch (\Throwable $closedOrRefused) {
            return false;
        }
    }

    private static function quietly(\Closure $send): void
    {
        $wpdb = $GLOBALS['wpdb'];
        $wasSuppressing = $wpdb->suppress_errors();
        try {
            $hasFailed = $send() === false;
        } catch (\mysqli_sql_exception $error) { // a plugin has turned these on
            throw new Unavailable($error->getMessage(), in_array($error->getCode(), self::CONFLICTS, true));
        } finally {
            $wpdb->suppress_errors($wasSuppressing);
        }
        if ($hasFailed) {
            throw new Unavailable((string) $wpdb->last_error, in_array(self::connection()->errno ?? 0, self::CONFLICTS, true));
        }
    }

    private static function wayToPrimary(): ?string
    {
        foreach (self::WAYS_TO_PRIMARY as $method) {
            if (method_exists($GLOBALS['wpdb'], $method)) {
                return $method;
            }
        }
        return null;
    }
}
