<?php

declare(strict_types=1);

namespace QueuetyPool;

use mysqli;
use Throwable;

/** Counts what this process has sent to MySQL, at no cost to the server. Each count is null where PHP does not keep it. */
final class Traffic
{
    public static function onAllConnections(): ?int
    {
        $bytes = function_exists('mysqli_get_client_stats') ? (int) mysqli_get_client_stats()['bytes_sent'] : 0;
        return $bytes ?: null;
    }

    public static function ofWordPress(): ?int
    {
        return (int) (self::statisticsOfWordPress()['bytes_sent'] ?? 0) ?: null;
    }

    /** Statements, and all else that can be asked of a server, such as to change the database. */
    public static function commandsOfWordPress(): ?int
    {
        $isCommand = static fn (string $name): bool => str_starts_with($name, 'com_');
        return (int) array_sum(array_filter(self::statisticsOfWordPress(), $isCommand, ARRAY_FILTER_USE_KEY)) ?: null;
    }

    /** PDO has no count of its own. */
    public static function besideWordPress(): ?int
    {
        $all = self::onAllConnections();
        return $all === null ? null : $all - (self::ofWordPress() ?? 0);
    }

    /** @return array<string, int|string> */
    private static function statisticsOfWordPress(): array
    {
        $connection = $GLOBALS['wpdb']->dbh ?? null;
        try {
            return $connection instanceof mysqli ? $connection->get_connection_stats() : [];
        } catch (Throwable) {
            return []; // it has been closed
        }
    }
}
