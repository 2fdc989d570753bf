<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use ActionScheduler;
use ActionScheduler_Action;
use ActionScheduler_DBStore;
use ActionScheduler_SimpleSchedule;
use ActionScheduler_Store;
use Closure;
use QueuetyPool\FailedStatement;
use Throwable;

/** What an operator does to an action that is not running. Each method returns why it would not, or null. */
final class IdleAction
{
    private readonly ActionScheduler_DBStore $tables;

    public function __construct(private readonly int $id)
    {
        $this->tables = new ActionScheduler_DBStore();
    }

    public function apply(string $verb, ?string $seenStatus, int $seenStamp): ?string
    {
        return $this->whileLocked(fn (string $status, int $stamp): ?string => match (true) {
            $status === ActionScheduler_Store::STATUS_RUNNING => 'it has just begun to run',
            $seenStatus !== null && ($status !== $seenStatus || $stamp !== $seenStamp) => "it has changed meanwhile, and is $status now",
            $verb === 'retry' => $this->retry($status),
            $verb === 'run' => $this->makeDue($status),
            $verb === 'delete' => $this->delete(),
            default => $this->cancel($status),
        });
    }

    /** This is for --retries. The action keeps the claim of the worker that asks, who frees it as it ends the job. */
    public function retryAfter(int $seconds, int $claim): ?string
    {
        return $this->whileLocked(function (string $status) use ($seconds, $claim): ?string {
            if ($status !== ActionScheduler_Store::STATUS_FAILED || $this->tables->get_claim_id($this->id) !== $claim) {
                return "it is $status";
            }
            $this->queue(time() + $seconds, "action will be retried in $seconds seconds", $claim);
            return null;
        });
    }

    /**
     * The row stays locked meanwhile, so that no runner claims it between the look and the change.
     *
     * @param Closure(string, int): ?string $change Gets its status and its stamp, which is actionStamp of Go's package reports.
     */
    private function whileLocked(Closure $change): ?string
    {
        global $wpdb;
        $wpdb->query('START TRANSACTION');
        try {
            $lock = "SELECT LOWER(TRIM(status)), CRC32(CONCAT_WS(' ', attempts, scheduled_date_gmt))
                FROM $wpdb->actionscheduler_actions WHERE action_id = %d FOR UPDATE";
            [$status, $stamp] = $wpdb->get_row($wpdb->prepare($lock, $this->id), ARRAY_N) ?? [null, null];
            $refusal = $status === null ? ($wpdb->last_error ?: 'it has been deleted') : $change($status, (int) $stamp);
            if ($wpdb->query('COMMIT') === false) {
                throw new FailedStatement($wpdb->last_error);
            }
            return $refusal;
        } catch (Throwable $error) {
            $wpdb->query('ROLLBACK');
            throw $error;
        }
    }

    /** A series goes on with the run after this one, at its usual time. Action Scheduler's own "Run" would move it to this time of day. */
    private function makeDue(string $status): ?string
    {
        if ($status !== ActionScheduler_Store::STATUS_PENDING) {
            return "it is $status";
        }
        $this->keepSeries();
        $this->queue(time(), 'action made due by an operator');
        return null;
    }

    /** Only this run is given up. Action Scheduler's own cancel would end a subscription's renewals with it. */
    private function cancel(string $status): ?string
    {
        if ($status !== ActionScheduler_Store::STATUS_PENDING) {
            return "it is $status already";
        }
        $this->keepSeries();
        $this->tables->cancel_action($this->id);
        return null;
    }

    private function keepSeries(): void
    {
        $action = $this->tables->fetch_action($this->id);
        if ($action->get_schedule()?->is_recurring()) {
            $this->tables->save_action($this->following($action));
        }
    }

    /** Action Scheduler counts the next run from now, which for a run that is not due yet would be that run again. */
    private function following(ActionScheduler_Action $action): ActionScheduler_Action
    {
        $series = $action->get_schedule();
        $after = as_get_datetime_object(max($series->get_date()->getTimestamp() + 1, time()));
        $rest = new ($series::class)($series->get_next($after), $series->get_recurrence(), $series->get_first_date());
        $following = new ActionScheduler_Action($action->get_hook(), $action->get_args(), $rest, $action->get_group());
        $following->set_priority($action->get_priority());
        return $following;
    }

    private function delete(): ?string
    {
        $this->tables->delete_action($this->id);
        return null;
    }

    private function retry(string $status): ?string
    {
        if ($status === ActionScheduler_Store::STATUS_PENDING) {
            return 'it is pending already';
        }
        $this->queue(time(), 'action queued again by an operator');
        return null;
    }

    /** Action Scheduler has no retry. The row is used again, so that it keeps its id and its log, and leaves the failed ones. */
    private function queue(int $time, string $logEntry, int $claim = 0): void
    {
        global $wpdb;
        $action = $this->tables->fetch_action($this->id);
        $date = gmdate('Y-m-d H:i:s', $time);
        $row = [
            'status' => ActionScheduler_Store::STATUS_PENDING,
            'claim_id' => $claim,
            'scheduled_date_gmt' => $date,
            'scheduled_date_local' => get_date_from_gmt($date),
        ];
        // A series that has gone on must not get a second one beside it. One that has stopped goes on from here.
        // Action Scheduler hides the schedule of an action that is canceled, so that may recur although it does not say so.
        if ($action->get_schedule() instanceof ActionScheduler_SimpleSchedule || $this->seriesGoesOn($action)) {
            $row['schedule'] = serialize(new ActionScheduler_SimpleSchedule(as_get_datetime_object($time)));
        }
        if ($wpdb->update($wpdb->actionscheduler_actions, $row, ['action_id' => $this->id]) === false) {
            throw new FailedStatement($wpdb->last_error);
        }
        ActionScheduler::logger()->log($this->id, $logEntry);
    }

    private function seriesGoesOn(ActionScheduler_Action $action): bool
    {
        $same = ['hook' => $action->get_hook(), 'args' => $action->get_args(), 'group' => $action->get_group(), 'per_page' => -1];
        $unfinished = ['status' => [ActionScheduler_Store::STATUS_PENDING, ActionScheduler_Store::STATUS_RUNNING]];
        foreach ($this->tables->query_actions($same + $unfinished) as $id) {
            if ((int) $id !== $this->id && $this->tables->fetch_action($id)->get_schedule()?->is_recurring()) {
                return true;
            }
        }
        return false;
    }
}
