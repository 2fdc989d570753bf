<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Closure;
use Queuety\Workflow;

/** Proves the claim just before each write that a workflow makes for a job. */
final class FencedWorkflow extends Workflow
{
    public function __construct(private readonly Link $link, private readonly Ledger $ledger, private readonly Sequels $sequels)
    {
        parent::__construct($sequels->connection, ...$sequels->collaborators());
    }

    /** @return array<string, mixed>|null */
    public function get_state(int $workflow_id): ?array
    {
        return $this->link->attempt($this->ledger->flush(...), fn (): ?array => parent::get_state($workflow_id));
    }

    public function advance_step(mixed ...$arguments): void
    {
        $this->fenced(true, fn (): mixed => parent::advance_step(...$arguments));
    }

    public function handle_for_each_step(mixed ...$arguments): bool
    {
        return $this->fenced(true, fn (): bool => parent::handle_for_each_step(...$arguments), ifFailed: false);
    }

    public function handle_signal_step(mixed ...$arguments): void
    {
        $this->fenced(true, fn (): mixed => parent::handle_signal_step(...$arguments));
    }

    public function handle_wait_for_workflows_step(mixed ...$arguments): void
    {
        $this->fenced(true, fn (): mixed => parent::handle_wait_for_workflows_step(...$arguments));
    }

    /** @param array<string, mixed> $workflow_state */
    public function handle_run_workflow_step(int $workflow_id, int $job_id, int $step_index, array $workflow_state): void
    {
        $this->fenced(true, function () use ($workflow_id, $job_id, $step_index, $workflow_state): void {
            if ($this->sequels->hasStartedChild($workflow_id, $job_id, $step_index)) {
                $this->ledger->decide('completed');
            } else {
                parent::handle_run_workflow_step($workflow_id, $job_id, $step_index, $workflow_state);
            }
        });
    }

    /** @return array<string, mixed> */
    public function handle_start_workflows_step(mixed ...$arguments): array
    {
        return $this->fenced(false, fn (): array => parent::handle_start_workflows_step(...$arguments));
    }

    /** @return array<string, mixed> */
    public function handle_repeat_step(mixed ...$arguments): array
    {
        return $this->fenced(false, fn (): array => parent::handle_repeat_step(...$arguments));
    }

    public function handle_for_each_terminal_failure(int $workflow_id, int $failed_job_id, string $error_message): bool
    {
        $fail = fn (): bool => parent::handle_for_each_terminal_failure($workflow_id, $failed_job_id, StorableText::of($error_message));
        return $this->fenced(true, $fail, ifFailed: true);
    }

    public function fail(int $workflow_id, int $failed_job_id, string $error_message): void
    {
        $this->fenced(true, fn (): mixed => parent::fail($workflow_id, $failed_job_id, StorableText::of($error_message)));
    }

    private function fenced(bool $repeatable, Closure $write, mixed $ifFailed = null): mixed
    {
        $tries = 0;
        $counted = static function () use ($write, &$tries): mixed {
            $tries++;
            return $write();
        };
        $result = $this->sequels->follow(fn (): mixed => $this->link->write($this->ledger->flush(...), $repeatable, $counted), $ifFailed);
        if ($tries > 1 && $this->ledger->job !== null) {
            // An earlier try may have committed. The last has then found nothing to do, and has left out what follows.
            $this->sequels->finish($this->ledger->job->workflow_id, $this->ledger->job);
        }
        return $result;
    }
}
