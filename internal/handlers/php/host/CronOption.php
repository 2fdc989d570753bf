<?php

declare(strict_types=1);

namespace QueuetyPool;

use Closure;
use QueuetyPool\Loading\EarlyHook;
use Throwable;
use WP_Error;
use WP_Hook;

/**
 * Keeps this process from losing WP-Cron's events. All of them are one option, which WordPress reads when it
 * boots and writes back whole. Here each change is instead made to the row as it is now, under that row's lock.
 */
final class CronOption
{
    private static bool $isLocked = false;
    private static bool $hasMetCorruption = false;
    private static bool $pluginHasAnswered = false;

    /** Must be called before WordPress loads, since plugins schedule events while it does. */
    public static function guard(): void
    {
        EarlyHook::add('pre_option_cron', self::read(...), PHP_INT_MAX);
        // WordPress's other functions that change events do so through these.
        EarlyHook::add('pre_schedule_event', self::schedule(...), PHP_INT_MAX, arguments: 3);
        EarlyHook::add('pre_unschedule_event', self::unschedule(...), PHP_INT_MAX, arguments: 5);
        EarlyHook::add('pre_unschedule_hook', self::unscheduleHook(...), PHP_INT_MAX, arguments: 3);
    }

    /** Whether this process has found the option unreadable as it wrote to it. WordPress then starts it afresh. */
    public static function hasMetCorruption(): bool
    {
        return self::$hasMetCorruption;
    }

    /** Whether the row has no event, which one that is corrupt may well have. */
    public static function isEmpty(): bool
    {
        $events = maybe_unserialize(self::readRow() ?: []);
        return is_array($events) && array_diff_key($events, ['version' => true]) === [];
    }

    /** Whether a plugin answers for the option, so that its row means nothing. */
    public static function isKeptElsewhere(): bool
    {
        apply_filters('pre_option_cron', false, 'cron', false);
        return self::$pluginHasAnswered;
    }

    /** Has a persistent cache read the option again, if a race has left it another one than the row has. */
    public static function mendCache(): void
    {
        $cached = wp_load_alloptions(true)['cron'] ?? null;
        if ($cached !== null && $cached !== self::readRow()) {
            wp_cache_delete('alloptions', 'options');
        }
    }

    /**
     * Does the work in a transaction, in which reading the option locks it. Inside the caller's own transaction it begins none.
     *
     * @template T
     * @param Closure(): T $work
     * @return T
     */
    public static function locked(Closure $work): mixed
    {
        if (self::$isLocked) {
            return $work();
        }
        $isOurs = !WordPressConnection::isInTransaction();
        $isOurs && self::query('START TRANSACTION');
        self::$isLocked = true;
        try {
            $result = $work();
            $isOurs && self::query('COMMIT');
            return $result;
        } catch (Throwable $error) {
            wp_cache_delete('alloptions', 'options'); // it may have what was not committed
            $isOurs && $GLOBALS['wpdb']->query('ROLLBACK');
            throw $error;
        } finally {
            self::$isLocked = false;
        }
    }

    /** While WordPress boots, the copy that it has just read will do for looking. */
    private static function read(mixed $answer): mixed
    {
        $wantsRow = self::$isLocked || did_action('wp_loaded') > 0;
        self::$pluginHasAnswered = $answer !== false;
        if (self::$pluginHasAnswered || !$wantsRow) {
            return $answer;
        }
        $text = self::readRow();
        $events = maybe_unserialize($text);
        if (is_array($events)) {
            return apply_filters('option_cron', $events, 'cron');
        }
        self::$hasMetCorruption = self::$hasMetCorruption || (self::$isLocked && (string) $text !== '');
        return false;
    }

    private static function readRow(): ?string
    {
        $wpdb = $GLOBALS['wpdb'];
        $select = "SELECT option_value FROM $wpdb->options WHERE option_name = 'cron'";
        if (!self::$isLocked) {
            return $wpdb->get_var($select);
        }
        self::query("$select FOR UPDATE");
        return $wpdb->get_var();
    }

    private static function schedule(mixed $answer, object $event, mixed $wantsError = false): mixed
    {
        return $answer ?? self::repeatLocked($wantsError, static fn (): mixed => $event->schedule === false
            ? wp_schedule_single_event($event->timestamp, $event->hook, $event->args, $wantsError)
            : wp_schedule_event($event->timestamp, $event->schedule, $event->hook, $event->args, $wantsError));
    }

    private static function unschedule(mixed $answer, mixed $time, mixed $hook, mixed $args, mixed $wantsError = false): mixed
    {
        return $answer ?? self::repeatLocked($wantsError, static fn (): mixed => wp_unschedule_event($time, $hook, $args, $wantsError));
    }

    private static function unscheduleHook(mixed $answer, mixed $hook, mixed $wantsError = false): mixed
    {
        return $answer ?? self::repeatLocked($wantsError, static fn (): mixed => wp_unschedule_hook($hook, $wantsError));
    }

    /** Answers the current filter by making the same call again, under the lock. Null lets a call go on that has the lock. */
    private static function repeatLocked(mixed $wantsError, Closure $call): mixed
    {
        if (self::$isLocked) {
            return null;
        }
        // The site's own callbacks have just seen this call, and let it pass.
        $filter = current_filter();
        $callbacks = $GLOBALS['wp_filter'][$filter];
        $GLOBALS['wp_filter'][$filter] = new WP_Hook();
        try {
            return self::locked($call);
        } catch (FailedStatement $error) {
            return $wantsError ? new WP_Error('could_not_set', $error->getMessage()) : false;
        } finally {
            $GLOBALS['wp_filter'][$filter] = $callbacks;
        }
    }

    private static function query(string $statement): void
    {
        if ($GLOBALS['wpdb']->query($statement) === false) {
            throw new FailedStatement("the cron option could not be locked and written: {$GLOBALS['wpdb']->last_error}");
        }
    }
}
