<?php

declare(strict_types=1);

namespace QueuetyPool;

/** Reads the cron option's row past WordPress's cache. It may have megabytes, so the same text is not unserialized twice. */
final class CronRow
{
    /** A job may change an object or a reference in the arguments, so a text that has any is unserialized for each reader. */
    private const SHARES_STATE = '/[;{][OCRr]:\d/';

    /** @var array{string|null, mixed} The last text that was unserialized, and its value. */
    private static array $lastValue = [null, null];

    /** @param bool $isLocked Whether the caller is in a transaction that is to have the row's lock. */
    public static function read(bool $isLocked): ?string
    {
        $wpdb = $GLOBALS['wpdb'];
        $select = "SELECT option_value FROM $wpdb->options WHERE option_name = 'cron'";
        if (!$isLocked) {
            return $wpdb->get_var($select);
        }
        self::query("$select FOR UPDATE");
        return $wpdb->get_var();
    }

    public static function unserialize(?string $text): mixed
    {
        if ($text === self::$lastValue[0]) {
            return self::$lastValue[1];
        }
        self::$lastValue = [null, null]; // so that there are not two in memory
        $value = maybe_unserialize($text);
        if (preg_match(self::SHARES_STATE, (string) $text) === 0) {
            self::$lastValue = [$text, $value];
        }
        return $value;
    }

    /** Whether the value that unserialize() has last given may be given to another reader too. */
    public static function isShareable(): bool
    {
        return self::$lastValue[0] !== null;
    }

    /** @throws FailedStatement */
    public static function query(string $statement): void
    {
        if ($GLOBALS['wpdb']->query($statement) === false) {
            throw new FailedStatement("the cron option could not be locked and written: {$GLOBALS['wpdb']->last_error}");
        }
    }
}
