<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Queuety\Config;
use Queuety\Contracts\Cache;
use Queuety\Middleware\UniqueJob;
use Queuety\Middleware\WithoutOverlapping;

/**
 * The plugin's cache, where its middleware shows each lock, with a random owner, just before it takes it in the
 * database. Those are noted and not cached: the table decides anyway, and a cached lock would outlive a killed job.
 */
final class LockNotingCache implements Cache
{
    public const PREFIXES = [UniqueJob::class => 'queuety:lock:', WithoutOverlapping::class => 'queuety:overlap:'];

    private const DUPLICATE_KEY = 1062;

    /** @var array<string, true> The cache keys of the locks that have been noted and not yet given back. */
    private array $noted = [];

    public function __construct(private readonly Cache $inner, private readonly Link $link, private readonly Ledger $ledger)
    {
    }

    public static function unwrap(Cache $cache): Cache
    {
        return $cache instanceof self ? $cache->inner : $cache;
    }

    public function add(string $key, mixed $value, int $ttl = 0): bool
    {
        if (!self::isLock($key) || !is_string($value) || !$this->ledger->runsHandler) {
            return $this->inner->add($key, $value, $ttl);
        }
        $this->ledger->noteLock($this->link->connection->table(Config::table_locks()), $value);
        return $this->noted[$key] = true;
    }

    public function delete(string $key): void
    {
        if (!isset($this->noted[$key])) {
            $this->inner->delete($key);
            return;
        }
        unset($this->noted[$key]);
        // Middleware takes any error of its insert for a lock that is held, and would skip the job. It comes here next.
        $error = $this->link->lastError();
        if ($error !== null && $error->getCode() !== self::DUPLICATE_KEY) {
            throw $error;
        }
    }

    public function get(string $key): mixed
    {
        return $this->inner->get($key);
    }

    public function set(string $key, mixed $value, int $ttl = 0): void
    {
        $this->inner->set($key, $value, $ttl);
    }

    public function has(string $key): bool
    {
        return $this->inner->has($key);
    }

    public function flush(): void
    {
        $this->inner->flush();
    }

    /**
     * Passes on what a site's own cache has beyond the contract.
     *
     * @param list<mixed> $arguments
     */
    public function __call(string $method, array $arguments): mixed
    {
        return $this->inner->$method(...$arguments);
    }

    private static function isLock(string $key): bool
    {
        return array_filter(self::PREFIXES, static fn (string $prefix): bool => str_starts_with($key, $prefix)) !== [];
    }
}
