<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Queuety\Queuety;

/** Knows the errors that are the database's and not the job's, by their text: the plugin passes on no more of them. */
final class Outage
{
    private const MESSAGES = '/read[-_ ]only|server has gone away|lost connection to|connection was killed|shutdown in progress'
        . '|error (while reading|while sending|reading result)|disconnected by the server/i';

    public static function isMessageOf(string $error): bool
    {
        return preg_match(self::MESSAGES, $error) === 1;
    }

    /** A privilege or a table that the plugin lacks. */
    public static function isRefusalOfPluginsTable(string $error): bool
    {
        $connection = Queuety::connection();
        return preg_match("/command denied to user|doesn't exist/", $error) === 1
            && str_contains($error, $connection->prefix() . $connection->table_prefix());
    }
}
