<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Closure;
use PDOException;
use Queuety\Config;
use Queuety\Job;
use Queuety\Queuety;
use Queuety\Workflow;
use QueuetyPool\Interruption;
use QueuetyPool\WorkflowHasFailed;
use Throwable;

/**
 * What the plugin does for a workflow after the commit that ends a step, and so leaves undone if it is
 * cut short there. Each part first looks whether it is still to be done.
 */
final class Sequels
{
    private const WAITS = ['__queuety_wait_for_signal', '__queuety_wait_for_workflows'];

    public readonly StoppingConnection $connection;
    public readonly WorkflowLogger $logger;
    public readonly Workflow $workflows;
    public readonly Compensations $compensations;

    public function __construct(private readonly Link $link, private readonly Ledger $ledger)
    {
        $this->connection = new StoppingConnection($link->connection);
        $this->logger = new WorkflowLogger($this->connection, $ledger);
        $this->workflows = new Workflow($this->connection, ...$this->collaborators());
        $this->compensations = new Compensations($link, $ledger, $this->workflows);
    }

    /** @return list<object> What a Workflow is made with, after its connection. */
    public function collaborators(): array
    {
        return [Queuety::queue(), $this->logger, Queuety::cache(), Queuety::workflow_events(), Queuety::artifacts()];
    }

    /** Runs one of the plugin's writes. If that fails a workflow, it does what follows in the plugin's place, and returns $ifFailed. */
    public function follow(Closure $write, mixed $ifFailed = null, string $reason = 'failure'): mixed
    {
        try {
            return $write();
        } catch (WorkflowHasFailed $failed) {
            $this->compensate($failed->id, $reason);
            $this->tellWaiters();
            return $ifFailed;
        }
    }

    /** @param Job|null $job The step that was cut short; null for a deadline. */
    public function finish(int $id, ?Job $job): void
    {
        $isWait = in_array($job?->handler, self::WAITS, true);
        if ($isWait) {
            $this->beginWait($id, $job);
        }
        // Another job may be running the compensations just now. A deadline, and a wait that can never end, fail a workflow as job 0.
        $culprit = $this->culprit($id);
        if ($culprit === ($job?->id ?? 0) || ($isWait && $culprit === 0)) {
            $this->compensate($id, $job === null ? 'deadline' : 'failure');
        }
        foreach (array_unique(array_column($this->compensations->dead, 'workflow')) as $waiter) {
            $this->compensate($waiter, 'failure');
        }
        $this->tellWaiters();
    }

    /** The plugin completes such a step's job first. It does nothing if the workflow has moved on. */
    private function beginWait(int $id, Job $job): void
    {
        $row = $this->row($id);
        if (!in_array($row['status'], ['running', 'paused'], true) || (int) $row['current_step'] !== $job->step_index) {
            return;
        }
        $step = $row['state']['_steps'][$job->step_index];
        try {
            $this->follow(fn (): mixed => $job->handler === self::WAITS[0]
                ? $this->workflows->handle_signal_step($id, $step, $job->step_index)
                : $this->workflows->handle_wait_for_workflows_step($id, $step, $job->step_index, $row['state']));
        } catch (PDOException | Interruption $error) {
            throw $error;
        } catch (Throwable $error) {
            // Its job can no longer be retried.
            $this->follow(fn (): mixed => $this->workflows->fail($id, $job->id, StorableText::of($error->getMessage())));
        }
    }

    /** The job whose failure has last failed the workflow, if any has. */
    private function culprit(int $id): ?int
    {
        $failures = $this->read("SELECT job_id FROM {$this->table(Config::table_logs())}
            WHERE workflow_id = :id AND event = 'workflow_failed' ORDER BY id DESC LIMIT 1", ['id' => $id]);
        return $failures === [] ? null : (int) $failures[0]['job_id'];
    }

    private function compensate(int $id, string $reason): void
    {
        $row = $this->row($id);
        if ($row['status'] === 'failed') {
            $this->compensations->run($id, $row['state'], $reason);
            Compatibility::callPrivate($this->workflows, 'invalidate_workflow_cache', $id);
        }
    }

    /** It tells the waiters of every workflow that has ended, since one's end may have ended its parent, or one that waited for it. */
    private function tellWaiters(): void
    {
        $ended = $this->read("SELECT DISTINCT w.id FROM {$this->table(Config::table_workflow_dependencies())} d
            JOIN {$this->table(Config::table_workflows())} w ON w.id = d.dependency_workflow_id
            WHERE d.satisfied_at IS NULL AND w.status IN ('completed', 'failed', 'cancelled')");
        while ($ended !== []) {
            $id = (int) $ended[0]['id'];
            $tell = fn (): mixed => Compatibility::callPrivate($this->workflows, 'reconcile_waiting_for_workflows_for_dependency', $id);
            try {
                $this->link->write($this->ledger->flush(...), true, $tell);
                array_shift($ended);
            } catch (WorkflowHasFailed $waiter) {
                // Its other waiters have yet to be told, and so have those of the one that has just failed.
                $this->compensate($waiter->id, 'failure');
                $ended[] = ['id' => $waiter->id];
            }
        }
    }

    /** Whether an earlier run of a step's job has started its sub-workflow. A second would move this one on twice. */
    public function hasStartedChild(int $id, int $jobId, int $step): bool
    {
        $jobs = $this->table(Config::table_jobs());
        // In a loop, each earlier pass has left a child and a completed job.
        $children = $this->link->rows("SELECT COUNT(*) AS total, COALESCE(SUM(w.started_at >= j.created_at), 0) AS recent,
                (SELECT COUNT(*) FROM $jobs WHERE workflow_id = :same_id AND step_index = :same_step AND status = 'completed') AS passes
            FROM {$this->table(Config::table_workflows())} w JOIN $jobs j ON j.id = :job
            WHERE w.parent_workflow_id = :id AND w.parent_step_index = :step", [
            'same_id' => $id, 'same_step' => $step, 'job' => $jobId, 'id' => $id, 'step' => $step,
        ])[0];
        return $children['recent'] > 0 && $children['total'] > $children['passes'];
    }

    /** @return array{status: string, current_step: int|string, state: array<string, mixed>} */
    private function row(int $id): array
    {
        $workflows = $this->table(Config::table_workflows());
        $rows = $this->read("SELECT status, current_step, state FROM $workflows WHERE id = :id", ['id' => $id]);
        $row = $rows[0] ?? ['status' => 'deleted', 'current_step' => 0, 'state' => '[]'];
        return ['state' => json_decode($row['state'], true) ?? []] + $row;
    }

    /**
     * @param array<string, int> $parameters
     * @return list<array<string, mixed>>
     */
    private function read(string $query, array $parameters = []): array
    {
        return $this->link->attempt($this->ledger->flush(...), fn (): array => $this->link->rows($query, $parameters));
    }

    private function table(string $name): string
    {
        return $this->link->connection->table($name);
    }
}
