<?php

declare(strict_types=1);

namespace QueuetyPool;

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

    /** Grows with each statement that is sent on $wpdb's connection, and not through $wpdb. */
    public static function statementsPastWordPress(): int
    {
        $statistics = self::statisticsOfWordPress();
        return ($statistics['com_query'] ?? 0) + ($statistics['com_stmt_execute'] ?? 0) - ($GLOBALS['wpdb']->num_queries ?? 0);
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
        try {
            return WordPressConnection::current()?->get_connection_stats() ?? [];
        } catch (Throwable) {
            return []; // it has been closed
        }
    }
}
