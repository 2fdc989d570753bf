<?php

declare(strict_types=1);

namespace QueuetyPoolCompanion;

/**
 * Takes the place of update_option()'s statement, which would write the request's whole copy. No filter can make that
 * function skip its write and still succeed, so the statement is swapped for one that only gives the right count of rows.
 */
final class CronWrites
{
    private const ONE_ROW = 'SELECT 1';
    private const NO_ROW = 'SELECT 1 FROM DUAL WHERE 0';

    /** What to send in place of WordPress's next write to the row. */
    private static ?string $substitute = null;

    /** The row that has just been written, until WordPress has cached the request's copy in its place. */
    private static ?CronRow $written = null;

    public static function install(): void
    {
        add_action('update_option', [self::class, 'write'], PHP_INT_MAX, 3);
        add_action('update_option_cron', [self::class, 'cacheRow'], PHP_INT_MIN, 0);
    }

    /**
     * @param mixed $option
     * @param mixed $old
     * @param mixed $new
     */
    public static function write($option, $old, $new): void
    {
        if ($option !== 'cron') {
            return;
        }
        self::$substitute = self::$written = null;
        $written = new Events($new);
        if (!$written->hasKnownFormat() || CronCalls::isKeptElsewhere()) {
            return;
        }
        $isFromRow = CronRow::held() !== null;
        $read = ($isFromRow ? null : Knowledge::ofSite()->whole) ?? new Events($old);
        try {
            $isChange = $written->notIn($read) !== [] || $read->notIn($written) !== [];
            if ($isChange) {
                self::$written = CronRow::locked(static function (CronRow $row) use ($read, $written): CronRow {
                    $row->change($read, $written);
                    return $row;
                });
                $isFromRow || Knowledge::ofSite()->learnAll($written);
            }
        } catch (Unavailable $error) {
            if (!$error->isFinal) {
                return;
            }
        }
        self::$substitute = self::$written === null ? self::NO_ROW : self::ONE_ROW;
        add_filter('query', [self::class, 'swap'], PHP_INT_MIN);
    }

    /**
     * @param mixed $statement
     * @return mixed
     */
    public static function swap($statement)
    {
        $isTheWrite = self::$substitute !== null && is_string($statement)
            && strpos($statement, "UPDATE `{$GLOBALS['wpdb']->options}` SET ") === 0
            && preg_match("/ WHERE `option_name` = 'cron'$/", $statement) === 1;
        if (!$isTheWrite) {
            return $statement;
        }
        [$substitute, self::$substitute] = [self::$substitute, null];
        return $substitute;
    }

    public static function cacheRow(): void
    {
        if (self::$written !== null) {
            self::$written->cache();
            self::$written = null;
        }
    }
}
