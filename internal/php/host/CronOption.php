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
 * boots and writes back whole. Here each change is instead made to the row as it is now, under that row's lock,
 * and goes into the CronJournal. The site's code sees the events as they are by that, and no CronBarrier.
 */
final class CronOption
{
    private static bool $isLocked = false;
    private static bool $hasMetCorruption = false;
    private static bool $pluginHasAnswered = false;

    /** That of the row as it was last read. */
    private static ?CronBarrier $barrier = null;

    /** @var array<string, array<mixed>> The events that will do for looking while plugins start, by their table. */
    private static array $atBoot = [];

    /** @var array{string, int, array<mixed>}|null The table, $wpdb's count of queries and the events, as of the last read under the lock. */
    private static ?array $lockedRead = null;

    /** @var array<mixed>|null The row, while tend() writes it. */
    private static ?array $tended = null;

    /** Must be called before WordPress loads, since plugins schedule events while it does. */
    public static function guard(): void
    {
        EarlyHook::add('pre_option_cron', self::read(...), PHP_INT_MAX);
        // WordPress's other functions that change events do so through these.
        EarlyHook::add('pre_schedule_event', self::schedule(...), PHP_INT_MAX, arguments: 3);
        EarlyHook::add('pre_unschedule_event', self::unschedule(...), PHP_INT_MAX, arguments: 5);
        EarlyHook::add('pre_unschedule_hook', self::unscheduleHook(...), PHP_INT_MAX, arguments: 3);
        EarlyHook::add('pre_update_option_cron', self::catchUp(...), PHP_INT_MIN);
        EarlyHook::add('pre_update_option', self::record(...), PHP_INT_MAX, arguments: 3);
    }

    /** Whether this process has found the option unreadable as it wrote to it. WordPress then starts it afresh. */
    public static function hasMetCorruption(): bool
    {
        return self::$hasMetCorruption;
    }

    /** Whether the row has no event, which one that is corrupt may well have. */
    public static function isEmpty(): bool
    {
        $events = maybe_unserialize(CronRow::read(self::$isLocked) ?: []);
        return is_array($events) && array_diff_key(CronBarrier::takeOutOf($events), ['version' => true]) === [];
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
        if ($cached !== null && $cached !== CronRow::read(self::$isLocked)) {
            wp_cache_delete('alloptions', 'options');
        }
    }

    /**
     * Puts back into the row what requests have undone.
     *
     * @param Closure(array<mixed>): CronBarrier $barrierFor Gets the row.
     * @return bool Whether the row had a due event again that the pool has taken out.
     */
    public static function tend(Closure $barrierFor): bool
    {
        return self::locked(static function () use ($barrierFor): bool {
            $row = CronEvents::unserialize(CronRow::read(self::$isLocked));
            if (!is_array($row) || !isset($row['version'])) {
                return false;
            }
            $events = CronJournal::catchUp($row, isLocked: true);
            if (CronJournal::serialOf($events) === 0 && CronEvents::of($events) !== []) {
                $events = CronJournal::record($events, $events);
            }
            self::$tended = $row;
            try {
                update_option('cron', $barrierFor($row)->putIn($events));
            } finally {
                self::$tended = null;
            }
            return min([INF, ...array_column(CronEvents::onlyIn($row, $events), 'time')]) <= time();
        });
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
        $isOurs && CronRow::query('START TRANSACTION');
        [self::$isLocked, self::$atBoot] = [true, []];
        try {
            $result = $work();
            $isOurs && CronRow::query('COMMIT');
            return $result;
        } catch (Throwable $error) {
            wp_cache_delete('alloptions', 'options'); // it may have what was not committed
            $isOurs && $GLOBALS['wpdb']->query('ROLLBACK');
            throw $error;
        } finally {
            [self::$isLocked, self::$lockedRead] = [false, null];
        }
    }

    private static function read(mixed $answer): mixed
    {
        self::$pluginHasAnswered = $answer !== false;
        if (self::$pluginHasAnswered || self::$tended !== null) {
            return self::$tended ?? $answer;
        }
        $table = $GLOBALS['wpdb']->options;
        $pluginsAreStarting = !self::$isLocked && did_action('plugins_loaded') && !did_action('wp_loaded');
        $events = $pluginsAreStarting ? self::$atBoot[$table] ??= self::readEvents() : self::readEvents();
        return $events === null ? false : apply_filters('option_cron', $events, 'cron');
    }

    /** @return array<mixed>|null Null if the row is missing or corrupt. */
    private static function readEvents(): ?array
    {
        // One change reads the option three times before it writes. Under the lock, only a statement of ours can have changed the row.
        $wpdb = $GLOBALS['wpdb'];
        [$table, $queries, $events] = self::$lockedRead;
        if ($table === $wpdb->options && $queries === $wpdb->num_queries) {
            return $events;
        }
        $text = CronRow::read(self::$isLocked);
        $row = CronRow::unserialize($text);
        self::$barrier = is_array($row) ? CronBarrier::of($row) : null;
        if (!is_array($row)) {
            self::$hasMetCorruption = self::$hasMetCorruption || (self::$isLocked && (string) $text !== '');
            return null;
        }
        $events = CronJournal::catchUp($row, self::$isLocked);
        self::$lockedRead = self::$isLocked && CronRow::isShareable() ? [$wpdb->options, $wpdb->num_queries, $events] : null;
        return $events;
    }

    /** For code that has read the option itself, and now writes it. A value without stamps is meant to replace it all. */
    private static function catchUp(mixed $value): mixed
    {
        $mayBeOld = !self::$isLocked && is_array($value) && CronJournal::serialOf($value) > 0;
        return $mayBeOld ? CronJournal::catchUp($value, isLocked: false) : $value;
    }

    private static function record(mixed $value, mixed $option, mixed $before): mixed
    {
        $writesEvents = $option === 'cron' && is_array($value) && !self::$pluginHasAnswered && self::$tended === null;
        if (!$writesEvents || CronEvents::areAlike($value, $before)) {
            return $value;
        }
        if (self::$isLocked) {
            return self::withBarrier(CronJournal::record(is_array($before) ? $before : [], $value));
        }
        // WordPress writes the row after the lock is gone. Whatever that undoes is put back, as for a request.
        $recordNow = static fn (array $current): array => CronJournal::record($current, CronJournal::serialOf($value) > 0
            ? CronJournal::catchUp($value, isLocked: true)
            : $value);
        try {
            return self::withBarrier(self::locked(static fn (): array => $recordNow(self::readEvents() ?? [])));
        } catch (FailedStatement) {
            return $value; // the write fails too, and says so in WordPress's way
        }
    }

    /**
     * @param array<mixed> $events
     * @return array<mixed>
     */
    private static function withBarrier(array $events): array
    {
        return self::$barrier?->putIn($events) ?? $events;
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
}
