<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Queuety\Workflow;

/** Runs a failed workflow's compensations one at a time, each in its own time, and keeps its place in the workflow's state. */
final class Compensations
{
    private const PLACE = '_compensating';

    /** @var list<array{workflow: int, index: int}> Those that have killed PHP or run out of time, and are passed over. */
    public array $dead = [];

    public function __construct(private readonly Link $link, private readonly Ledger $ledger, private readonly Workflow $workflows)
    {
    }

    /** @param array<string, mixed> $state */
    public function run(int $id, array $state, string $reason): void
    {
        if (empty($state['_compensate_on_failure']) || !empty($state['_compensated'])) {
            return;
        }
        $stack = (array) ($state['_compensation_stack'] ?? []);
        $place = $state[self::PLACE] ?? count($stack) - 1;
        unset($state[self::PLACE]);
        for ($index = $place; $index >= 0; $index--) {
            $compensation = ['workflow' => $id, 'index' => $index];
            if (in_array($compensation, $this->dead, true)) {
                continue;
            }
            $this->persist($id, $state + [self::PLACE => $index]);
            $this->ledger->beginCompensation($compensation);
            $this->runStack($id, [$stack[$index] ?? null], $reason);
        }
        $this->persist($id, $this->runStack($id, [], $reason, $state));
    }

    /**
     * @param list<mixed> $stack
     * @param array<string, mixed> $state
     * @return array<string, mixed> The state, with the plugin's marks of a compensated workflow.
     */
    private function runStack(int $id, array $stack, string $reason, array $state = []): array
    {
        $marked = Compatibility::callPrivate($this->workflows, 'run_compensations', $id, ['_compensation_stack' => $stack], $reason);
        unset($marked['_compensation_stack']);
        return array_replace($state, $marked);
    }

    /** @param array<string, mixed> $state */
    private function persist(int $id, array $state): void
    {
        $persist = fn (): mixed => Compatibility::callPrivate($this->workflows, 'persist_internal_state', $id, $state);
        $this->link->write($this->ledger->flush(...), true, $persist);
    }
}
