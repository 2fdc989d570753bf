<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use Closure;
use QueuetyPool\CronOption;
use QueuetyPool\FailedStatement;
use QueuetyPool\JobEnding;
use QueuetyPool\JobStart;
use RuntimeException;
use Throwable;
use WP_Error;

/** Runs WP-Cron's events in place: each stays in the option until the moment that it starts. */
final class Events
{
    /** @param list<string> $replacedSources Those whose jobs the pool runs. */
    public function __construct(private readonly array $replacedSources, private readonly Report $report)
    {
    }

    /** The parameters are the keys under which the option has the event. If it no longer does, nothing runs. */
    public function run(string $time, string $hook, string $args): void
    {
        $take = fn (): ?array => $this->yieldsToOtherRunner() ? null : $this->take($time, $hook, $args, $this->reschedule(...));
        $event = Fence::around(static fn (): ?array => CronOption::locked(static fn (): ?array => TakenEvent::announce($take())));
        if ($event !== null) {
            OwedEvents::noteStartOfJob();
            JobStart::confirm();
            $this->fire($hook, $event['args']);
        }
    }

    /**
     * Takes an event out of the option for an operator, without running it. Only a delete ends its series, and not that of an extra run.
     *
     * @param int $moveTo Where the verb "run" puts it, as an extra run.
     * @return string|null Why it was not changed.
     */
    public function change(string $verb, int $moveTo, string $time, string $hook, string $args): ?string
    {
        $keepNextRun = match (true) {
            $verb === 'run' => null,
            $verb === 'delete' => $this->resumeSeries(...),
            $time > time() => $this->skipAhead(...),
            default => $this->reschedule(...),
        };
        return CronOption::locked(function () use ($verb, $moveTo, $time, $hook, $args, $keepNextRun): ?string {
            $event = $this->take($time, $hook, $args, $keepNextRun);
            if ($event !== null && $verb === 'run') {
                ExtraRun::bringForward($event, (int) $time, $moveTo, $hook);
            }
            return $event === null ? 'it has just begun to run, or has been unscheduled' : null;
        });
    }

    /** @return bool Whether an event was due, of those that a plugin keeps outside the option. The first has been run. */
    public function sweep(): bool
    {
        foreach ($this->yieldsToOtherRunner() ? [] : wp_get_ready_cron_jobs() as $time => $hooks) {
            foreach ($time <= time() ? $hooks : [] as $hook => $events) {
                foreach ($events as $event) {
                    $this->reschedule((string) $time, (string) $hook, $event);
                    $this->unschedule((string) $time, (string) $hook, $event);
                    $this->fire((string) $hook, $event['args'], errorPrefix: "$hook: ");
                    return true;
                }
            }
        }
        return false;
    }

    /** wp-cron.php runs all that was due when it began, whether or not that is still in the option. */
    private function yieldsToOtherRunner(): bool
    {
        return $this->report->yielded = CronLock::ofLoadedSite()->isOtherRunners();
    }

    /** @return array<string, mixed>|null */
    private function take(string $time, string $hook, string $key, ?Closure $keepNextRun): ?array
    {
        $event = _get_cron_array()[$time][$hook][$key] ?? null;
        if ($event === null) {
            return null;
        }
        $keepNextRun?->__invoke($time, $hook, $event);
        // After a search and replace in the database, the key no longer fits the arguments, and WordPress cannot find the event.
        if ($key === md5(serialize($event['args']))) {
            $this->unschedule($time, $hook, $event);
        }
        $this->removeIfLeft($time, $hook, $key);
        return $event;
    }

    /** @param array<string, mixed> $event */
    private function reschedule(string $time, string $hook, array $event): void
    {
        $seriesTime = ExtraRun::seriesTime($event);
        $result = match (true) {
            empty($event['schedule']) => true,
            $seriesTime > time() => wp_schedule_event($seriesTime, $event['schedule'], $hook, $event['args'], true),
            default => wp_reschedule_event($seriesTime ?? self::number($time), $event['schedule'], $hook, $event['args'], true),
        };
        if ($result instanceof WP_Error) {
            self::throwIfUnwritten($result);
            error_log("The event $hook was not scheduled again: {$result->get_error_message()}");
            do_action('cron_reschedule_event_error', $result, $hook, $event);
        }
    }

    /** @param array<string, mixed> $event */
    private function resumeSeries(string $time, string $hook, array $event): void
    {
        if (ExtraRun::seriesTime($event) !== null) {
            $this->reschedule($time, $hook, $event);
        }
    }

    /**
     * WordPress counts the next run of an event that is not due yet from now, which would move its time of day.
     *
     * @param array<string, mixed> $event
     */
    private function skipAhead(string $time, string $hook, array $event): void
    {
        if (empty($event['schedule'])) {
            return;
        }
        $next = ExtraRun::seriesTime($event) ?? (int) $time + $event['interval'];
        $result = wp_schedule_event($next, $event['schedule'], $hook, $event['args'], true);
        if ($result instanceof WP_Error) {
            throw new RuntimeException("its next run cannot be scheduled: {$result->get_error_message()}");
        }
    }

    /** @param array<string, mixed> $event */
    private function unschedule(string $time, string $hook, array $event): void
    {
        $result = wp_unschedule_event(self::number($time), $hook, $event['args'], true);
        if ($result instanceof WP_Error) {
            self::throwIfUnwritten($result);
            do_action('cron_unschedule_event_error', $result, $hook, $event);
            throw new RuntimeException("it cannot be unscheduled, so it would run without end: {$result->get_error_message()}");
        }
    }

    private function removeIfLeft(string $time, string $hook, string $key): void
    {
        $all = _get_cron_array();
        if (!isset($all[$time][$hook][$key])) {
            return;
        }
        unset($all[$time][$hook][$key]);
        $all[$time] = array_filter($all[$time]);
        if (!_set_cron_array(array_filter($all))) {
            throw new FailedStatement('the cron option could not be written');
        }
    }

    /** WordPress gives the same error for a write that has failed and for one that has changed nothing. */
    private static function throwIfUnwritten(WP_Error $error): void
    {
        if ($error->get_error_code() === 'could_not_set' && $GLOBALS['wpdb']->last_error !== '') {
            throw new FailedStatement("the cron option could not be written: {$GLOBALS['wpdb']->last_error}");
        }
    }

    /** Gives a time the type that it has as a key of an array. */
    private static function number(string $time): int|string
    {
        return array_key_first([$time => true]);
    }

    /** The event stands in for a round of the pool's own upkeep. */
    private static function cleanUpActions(Closure $fire): void
    {
        ActionQueue::withoutTaking($fire);
        Findings::hasActionScheduler() && ActionQueue::purge();
    }

    /** @param array<mixed> $args */
    private function fire(string $storedHook, array $args, string $errorPrefix = ''): void
    {
        $hook = OwedEvents::hookOf($storedHook);
        $this->report->found = true;
        $this->report->missing = !has_action($hook);
        $fire = static fn (): mixed => JobEnding::asInRequest(static fn (): mixed => do_action_ref_array($hook, $args));
        try {
            // Two events exist to take a queue's jobs, and would do that outside the pool's claims.
            match (true) {
                $hook === 'queuety_cron_process' && in_array('queuety', $this->replacedSources, true) => null,
                $hook === 'action_scheduler_run_queue' && in_array('actions', $this->replacedSources, true) => self::cleanUpActions($fire),
                default => $fire(),
            };
            $this->report->returned = true;
        } catch (Throwable $error) {
            $this->report->fail($error, $errorPrefix);
        }
    }
}
