<?php

declare(strict_types=1);

namespace QueuetyPool;

use PDOException;
use Queuety\Config;
use Queuety\Job;
use Queuety\Queuety;
use Queuety\Workflow;
use Throwable;

/**
 * What the plugin does for a workflow after the commit that ends a step, and so leaves undone if its process is
 * cut short there. Each part first looks whether it is still to be done.
 */
final class WorkflowRemains
{
    private const WAITS = ['__queuety_wait_for_signal', '__queuety_wait_for_workflows'];

    private readonly Workflow $workflows;

    public function __construct(private readonly Link $link, private readonly int $id)
    {
        $this->workflows = Queuety::workflow_manager();
    }

    /** @param Job|null $job The step that was cut short; null for a deadline. */
    public function finish(?Job $job, bool $compensate): void
    {
        $isWait = in_array($job?->handler, self::WAITS, true);
        if ($isWait) {
            $this->beginWait($job);
        }
        if ($compensate) {
            // A deadline, and a wait that can never end, fail a workflow in the name of no job.
            $this->compensate($job === null || $isWait ? [0, $job?->id] : [$job->id], $job === null ? 'deadline' : 'failure');
        }
        $this->tellWaiters();
    }

    /** The plugin completes such a step's job first. It does nothing if the workflow has moved on. */
    private function beginWait(Job $job): void
    {
        $row = $this->row();
        if (!in_array($row['status'], ['running', 'paused'], true) || (int) $row['current_step'] !== $job->step_index) {
            return;
        }
        $step = $row['state']['_steps'][$job->step_index];
        try {
            $job->handler === self::WAITS[0]
                ? $this->workflows->handle_signal_step($this->id, $step, $job->step_index)
                : $this->workflows->handle_wait_for_workflows_step($this->id, $step, $job->step_index, $row['state']);
        } catch (PDOException $error) {
            throw $error;
        } catch (Throwable $error) {
            $this->workflows->fail($this->id, $job->id, Text::storable($error->getMessage())); // its job can no longer be retried
        }
    }

    /** @param list<int|null> $culprits Compensation is theirs alone whose failure was the workflow's: another's may be running it. */
    private function compensate(array $culprits, string $reason): void
    {
        ['status' => $status, 'state' => $state] = $this->row();
        if ($status !== 'failed' || empty($state['_compensate_on_failure']) || !empty($state['_compensated'])) {
            return;
        }
        $failures = $this->link->rows("SELECT job_id FROM {$this->table(Config::table_logs())}
            WHERE workflow_id = :id AND event = 'workflow_failed' ORDER BY id DESC LIMIT 1", ['id' => $this->id]);
        if (in_array((int) ($failures[0]['job_id'] ?? -1), $culprits, true)) {
            $state = Compatibility::callPrivate($this->workflows, 'run_compensations', $this->id, $state, $reason);
            Compatibility::callPrivate($this->workflows, 'persist_internal_state', $this->id, $state);
        }
    }

    /** Not only those that wait for this one, since its end may have ended its parent, or one that waited for it. */
    private function tellWaiters(): void
    {
        $ended = $this->link->rows("SELECT DISTINCT w.id FROM {$this->table(Config::table_workflow_dependencies())} d
            JOIN {$this->table(Config::table_workflows())} w ON w.id = d.dependency_workflow_id
            WHERE d.satisfied_at IS NULL AND w.status IN ('completed', 'failed', 'cancelled')");
        foreach ($ended as $row) {
            Compatibility::callPrivate($this->workflows, 'reconcile_waiting_for_workflows_for_dependency', (int) $row['id']);
        }
    }

    /** Whether an earlier run of a step's job has started its sub-workflow. A second would move this one on twice. */
    public function hasStartedChild(int $jobId, int $step): bool
    {
        $jobs = $this->table(Config::table_jobs());
        // In a loop, each earlier pass has left a child and a completed job.
        $children = $this->link->rows("SELECT COUNT(*) AS total, COALESCE(SUM(w.started_at >= j.created_at), 0) AS recent,
                (SELECT COUNT(*) FROM $jobs WHERE workflow_id = :same_id AND step_index = :same_step AND status = 'completed') AS passes
            FROM {$this->table(Config::table_workflows())} w JOIN $jobs j ON j.id = :job
            WHERE w.parent_workflow_id = :id AND w.parent_step_index = :step", [
            'same_id' => $this->id, 'same_step' => $step, 'job' => $jobId, 'id' => $this->id, 'step' => $step,
        ])[0];
        return $children['recent'] > 0 && $children['total'] > $children['passes'];
    }

    /** @return array{status: string, current_step: int|string, state: array<string, mixed>} */
    private function row(): array
    {
        $workflows = $this->table(Config::table_workflows());
        $rows = $this->link->rows("SELECT status, current_step, state FROM $workflows WHERE id = :id", ['id' => $this->id]);
        $row = $rows[0] ?? ['status' => 'deleted', 'current_step' => 0, 'state' => '[]'];
        return ['state' => json_decode($row['state'], true) ?? []] + $row;
    }

    private function table(string $name): string
    {
        return $this->link->connection->table($name);
    }
}
