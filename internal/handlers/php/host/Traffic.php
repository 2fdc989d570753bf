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
        $connection = $GLOBALS['wpdb']->dbh ?? null;
        try {
            return $connection instanceof mysqli ? ((int) $connection->get_connection_stats()['bytes_sent'] ?: null) : null;
        } catch (Throwable) {
            return null; // it has been closed
        }
    }

    /** PDO has no count of its own. */
    public static function besideWordPress(): ?int
    {
        $all = self::onAllConnections();
        return $all === null ? null : $all - (self::ofWordPress() ?? 0);
    }
}
