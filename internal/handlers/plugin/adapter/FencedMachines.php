<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Queuety\Queuety;
use Queuety\StateMachine;

/** Proves the claim before a state machine acts, and springs the trap in place of an action. */
final class FencedMachines extends StateMachine
{
    public function __construct(private readonly Link $link, private readonly Ledger $ledger)
    {
        parent::__construct($link->connection, Queuety::queue(), Queuety::machine_events());
    }

    public function handle_action_job(mixed ...$arguments): void
    {
        if ($this->ledger->trap !== null) {
            throw $this->ledger->trap;
        }
        $this->link->write($this->ledger->flush(...), false, fn (): mixed => parent::handle_action_job(...$arguments));
    }

    /** @param array<string, mixed> $runtime */
    public function fail_action(int $machine_id, string $state_name, string $error_message, array $runtime = []): void
    {
        if ($this->ledger->trap !== null) {
            unset($runtime['action_failed_recorded']); // the action did not live to record it
        }
        $fail = fn (): mixed => parent::fail_action($machine_id, $state_name, StorableText::of($error_message), $runtime);
        $this->link->write($this->ledger->flush(...), true, $fail);
    }
}
