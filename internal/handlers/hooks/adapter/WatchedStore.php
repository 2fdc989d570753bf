<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use ActionScheduler;
use Closure;

/** Stands in for the store of Action Scheduler's runner, which fires no hook between an action's throwing and its being marked as failed. */
final class WatchedStore
{
    private function __construct(private readonly object $store, private readonly int $actionId, private readonly Closure $beforeFailure)
    {
    }

    public static function around(int $actionId, Closure $beforeFailure, Closure $work): void
    {
        $runner = ActionScheduler::runner();
        $setStore = fn (object $store): object => $this->store = $store;
        $store = (fn (): object => $this->store)->call($runner);
        $setStore->call($runner, new self($store, $actionId, $beforeFailure));
        try {
            $work();
        } finally {
            $setStore->call($runner, $store);
        }
    }

    /** @param list<mixed> $arguments */
    public function __call(string $method, array $arguments): mixed
    {
        if ($method === 'mark_failure' && (int) $arguments[0] === $this->actionId) {
            ($this->beforeFailure)();
        }
        return $this->store->$method(...$arguments);
    }
}
