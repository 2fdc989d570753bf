<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Queuety\Queuety;
use Queuety\RateLimiter;
use ReflectionProperty;

/** Gives the RateLimited middleware the fleet's count, and makes its refusal a deferral. */
final class SharedRateLimiter extends RateLimiter
{
    /** @var array<string, array{int, int}> */
    private array $rates = [];

    /** The class of the running job, until it has asked once. */
    public string $asking = '';

    public function __construct(private readonly Ledger $ledger, private readonly RateLimiter $local)
    {
        parent::__construct(Queuety::connection());
        (new ReflectionProperty(Queuety::class, 'rate_limiter'))->setValue(null, $this);
    }

    public function register(string $handler, int $max_executions, int $window_seconds): void
    {
        $this->rates[$handler] = [$max_executions, $window_seconds];
        $this->local->register($handler, $max_executions, $window_seconds);
    }

    public function is_registered(string $handler): bool
    {
        return $handler === $this->asking ? isset($this->rates[$handler]) : $this->local->is_registered($handler);
    }

    public function is_limited(string $handler): bool
    {
        if ($handler !== $this->asking || min($this->rates[$handler] ?? [0]) < 1) {
            return $this->local->is_limited($handler);
        }
        $this->asking = '';
        return !$this->ledger->takeTurn(...$this->rates[$handler]);
    }

    public function record(string $handler): void
    {
        $this->local->record($handler);
    }

    public function time_until_available(string $handler): int
    {
        return $this->local->time_until_available($handler);
    }
}
