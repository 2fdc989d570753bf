<?php

declare(strict_types=1);

namespace QueuetyPoolCompanion;

/**
 * Answers each call that changes events by making it again under the row's lock, where WordPress reads the row itself.
 * A call that the request's own copy shows to change nothing is left alone, since many plugins make one in every request.
 *
 * The filters' arguments are whatever a plugin has passed, and so have no types.
 */
final class CronCalls
{
    /** WordPress refuses a single event that is this close to another of its series. */
    private const DUPLICATE_SECONDS = 600;

    /** @var array{string, string} The hook and key that wp_get_scheduled_event() was last asked for. */
    private static array $lookedUp = ['', ''];

    public static function install(): void
    {
        add_filter('pre_option_cron', [self::class, 'readLockedRow'], PHP_INT_MAX);
        add_filter('option_cron', [self::class, 'noteRead'], PHP_INT_MAX);
        add_filter('pre_get_scheduled_event', [self::class, 'noteLookup'], PHP_INT_MAX, 3);
        add_filter('pre_schedule_event', [self::class, 'schedule'], PHP_INT_MAX, 3);
        add_filter('pre_unschedule_event', [self::class, 'unschedule'], PHP_INT_MAX, 5);
        add_filter('pre_clear_scheduled_hook', [self::class, 'clear'], PHP_INT_MAX, 4);
        add_filter('pre_unschedule_hook', [self::class, 'unscheduleHook'], PHP_INT_MAX, 3);
    }

    /** Whether a plugin answers for the option, so that its row means nothing. */
    public static function isKeptElsewhere(): bool
    {
        return CronRow::held() === null && apply_filters('pre_option_cron', false, 'cron', false) !== false;
    }

    /** @return mixed */
    public static function readLockedRow($answer)
    {
        $row = CronRow::held();
        return $answer !== false || $row === null ? $answer : apply_filters('option_cron', $row->events->value, 'cron');
    }

    /** @return mixed */
    public static function noteLookup($answer, $hook, $args)
    {
        self::$lookedUp = is_scalar($hook) ? [(string) $hook, Events::keyOf($args)] : ['', ''];
        return $answer;
    }

    /** @return mixed */
    public static function noteRead($value)
    {
        if (CronRow::held() !== null) {
            return $value;
        }
        $reader = self::callerOf('get_option', '_get_cron_array');
        $showsNothing = preg_match('/^(update_option|add_option|wp_(un|clear_)?schedule.*)$/', $reader) === 1 || $reader === self::class;
        if ($reader === 'wp_get_scheduled_event') {
            [$hook, $key] = self::$lookedUp;
            Knowledge::ofSite()->learn($hook, $key, (new Events($value))->series($hook, $key));
        } elseif (!$showsNothing) {
            Knowledge::ofSite()->learnAll(new Events($value));
        }
        return $value;
    }

    /** @return mixed */
    public static function schedule($answer, $event, $wantsError = false)
    {
        if (!self::isOurs($answer, $event->hook ?? null)) {
            return $answer;
        }
        [$time, $hook, $key] = [self::timeOf($event->timestamp), (string) $event->hook, Events::keyOf($event->args)];
        $copy = self::copy();
        if ($event->schedule === false && self::hasDuplicateToCome($copy->series($hook, $key), (int) $time)) {
            return null;
        }
        $known = Knowledge::ofSite()->series($hook, $key, $copy);
        $isNextRun = self::callerOf('apply_filters', 'wp_schedule_event') === 'wp_reschedule_event';
        return self::repeatLocked(static function (CronRow $row) use ($event, $wantsError, $time, $hook, $key, $known, $isNextRun) {
            $result = $event->schedule === false
                ? wp_schedule_single_event($event->timestamp, $event->hook, $event->args, $wantsError)
                : self::scheduleRecurring($row->events, $event, $known, $isNextRun, $wantsError);
            if ($result === true) {
                Knowledge::ofSite()->learn($hook, $key, [$time => ['schedule' => $event->schedule, 'interval' => $event->interval ?? 0]] + $known);
            }
            return $result;
        });
    }

    /** @return mixed */
    public static function unschedule($answer, $timestamp, $hook, $args, $wantsError = false)
    {
        if (!self::isOurs($answer, $hook)) {
            return $answer;
        }
        [$time, $name, $key] = [self::timeOf($timestamp), (string) $hook, Events::keyOf($args)];
        $copy = self::copy();
        $known = Knowledge::ofSite()->series($name, $key, $copy) + array_intersect_key($copy->series($name, $key), [$time => true]);
        if (!isset($known[$time])) {
            return null;
        }
        return self::repeatLocked(static function (CronRow $row) use ($time, $hook, $name, $key, $args, $known, $wantsError) {
            $present = $row->events->presentTime($time, $name, $key, $known);
            $result = $present === null ? true : wp_unschedule_event(self::timestampOf($present), $hook, $args, $wantsError);
            if ($result === true) {
                Knowledge::ofSite()->learn($name, $key, array_diff_key($known, [$time => true]));
            }
            return $result;
        });
    }

    /** @return mixed */
    public static function clear($answer, $hook, $args, $wantsError = false)
    {
        if (!self::isOurs($answer, $hook)) {
            return $answer;
        }
        [$name, $key, $copy] = [(string) $hook, Events::keyOf($args), self::copy()];
        $hasAny = Knowledge::ofSite()->series($name, $key, $copy) !== [] || $copy->series($name, $key) !== [];
        Knowledge::ofSite()->learn($name, $key, []);
        return $hasAny ? self::repeatLocked(static fn () => wp_clear_scheduled_hook($hook, $args, $wantsError)) : null;
    }

    /** @return mixed */
    public static function unscheduleHook($answer, $hook, $wantsError = false)
    {
        if (!self::isOurs($answer, $hook)) {
            return $answer;
        }
        $copy = self::copy();
        Knowledge::ofSite()->learnThatHookIsGone((string) $hook, $copy);
        $hasAny = $copy->hasHook((string) $hook);
        return $hasAny ? self::repeatLocked(static fn () => wp_unschedule_hook($hook, $wantsError)) : null;
    }

    /**
     * Two requests that each find no series must not leave two, and a runner must not revive one that was cancelled under it.
     *
     * @param array<int|string, array<string, mixed>> $known
     * @return bool|\WP_Error
     */
    private static function scheduleRecurring(Events $row, object $event, array $known, bool $isNextRun, $wantsError)
    {
        [$time, $hook, $key] = [self::timeOf($event->timestamp), (string) $event->hook, Events::keyOf($event->args)];
        $present = $row->series($hook, $key);
        $beginsSeries = $known === [] && !$isNextRun;
        $anotherHasBegunIt = $beginsSeries && $row->recurs($hook, $key, $event->schedule);
        $anotherHasStoredIt = !isset($known[$time]) && ($present[$time]['schedule'] ?? null) === $event->schedule;
        $anotherHasEndedIt = $isNextRun && $known !== [] && $present === [];
        // To schedule at the time of an event replaces it. If that has run since, its next run is meant.
        $successors = $isNextRun || isset($present[$time]) ? [] : (array) $row->presentTime($time, $hook, $key, $known);
        $changesNothing = $successors !== [] && $known[$time]['schedule'] === $event->schedule;
        if ($anotherHasBegunIt || $anotherHasStoredIt || $anotherHasEndedIt || $changesNothing) {
            return true;
        }
        foreach ($beginsSeries ? $row->recurringTimes($hook, $key) : $successors as $replaced) {
            wp_unschedule_event(self::timestampOf($replaced), $event->hook, $event->args);
        }
        return wp_schedule_event($event->timestamp, $event->schedule, $event->hook, $event->args, $wantsError);
    }

    /**
     * One that is due may have run since the request loaded, and then stands for nothing.
     *
     * @param array<int|string, array<string, mixed>> $series
     */
    private static function hasDuplicateToCome(array $series, int $time): bool
    {
        $isDuplicate = static fn ($other): bool => (int) $other > time() && abs((int) $other - $time) <= self::DUPLICATE_SECONDS;
        return array_filter(array_keys($series), $isDuplicate) !== [];
    }

    /** A plugin such as Cavalcade has answered the calls for its own events. */
    private static function isOurs($answer, $hook): bool
    {
        return $answer === null && is_scalar($hook) && CronRow::held() === null && !self::isKeptElsewhere();
    }

    private static function copy(): Events
    {
        return new Events(get_option('cron'));
    }

    /** As PHP makes an array's key of it. */
    private static function timeOf($timestamp): string
    {
        return is_string($timestamp) ? $timestamp : (string) (int) $timestamp;
    }

    /** @return int|string A plugin may have scheduled an event at a fraction, as text. */
    private static function timestampOf(string $time)
    {
        return (string) (int) $time === $time ? (int) $time : $time;
    }

    /** The function, or this class, that has led to the current filter by way of the first of these and perhaps the second. */
    private static function callerOf(string $function, string $wrapper): string
    {
        $hasPassed = false;
        foreach (debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 8) as $frame) {
            if ($hasPassed && $frame['function'] !== $function && $frame['function'] !== $wrapper) {
                return $frame['class'] ?? $frame['function'];
            }
            $hasPassed = $hasPassed || $frame['function'] === $function;
        }
        return '';
    }

    /** @return mixed Null lets the first call go on. WordPress turns an error into false for a caller that wants none. */
    private static function repeatLocked(\Closure $call)
    {
        // The site's own callbacks have just seen this call, and let it pass.
        $filter = current_filter();
        $callbacks = $GLOBALS['wp_filter'][$filter];
        $GLOBALS['wp_filter'][$filter] = new \WP_Hook();
        try {
            return CronRow::locked($call);
        } catch (Unavailable $error) {
            return $error->isFinal ? new \WP_Error('could_not_set', $error->getMessage()) : null;
        } finally {
            $GLOBALS['wp_filter'][$filter] = $callbacks;
        }
    }
}
