<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use ArrayObject;
use Queuety\ExecutionContext;
use Queuety\Job;
use Throwable;

/**
 * A job that throws just where its handler would be chosen. The plugin's worker then takes its usual
 * path for a failure: retry or bury, hooks, batch, workflow and compensation.
 */
final readonly class TrapJob extends JobWithPolicy
{
    /** @var ArrayObject<int, Throwable> */
    private ArrayObject $unsprung;

    /** @param array<string, mixed> $policy */
    public function __construct(Job $job, array $policy, Throwable $failure)
    {
        parent::__construct($job, $policy);
        $this->unsprung = new ArrayObject([$failure]);
    }

    public function is_workflow_step(): bool
    {
        // A state machine's action is tested for earlier than this, so FencedMachines throws for it.
        $isAction = $this->handler === PluginAdapter::MACHINE_ACTION;
        if (!$isAction && ExecutionContext::job_id() !== null && count($this->unsprung) > 0) {
            throw $this->unsprung->exchangeArray([])[0];
        }
        return parent::is_workflow_step();
    }
}
