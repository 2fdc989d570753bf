<?php

declare(strict_types=1);

namespace QueuetyPool;

/** Knows the errors of a database that is away or read-only, by their text: the plugin passes on no more of them. */
final class Outage
{
    private const MESSAGES = '/read[-_ ]only|server has gone away|lost connection to|connection was killed|shutdown in progress'
        . '|error (while reading|while sending|reading result)|disconnected by the server/i';

    public static function isMessageOf(string $error): bool
    {
        return preg_match(self::MESSAGES, $error) === 1;
    }
}
