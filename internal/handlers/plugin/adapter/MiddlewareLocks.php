<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Queuety\Config;
use Queuety\Job;
use Queuety\JobSerializer;
use Queuety\Queuety;
use ReflectionProperty;
use Throwable;

/** Frees the locks of a dead job whose worker did not note them. Left in place, they would have its retry skipped. */
final class MiddlewareLocks
{
    /** @param list<string> $others The owners of locks that are known to be other jobs'. */
    public static function release(Link $link, Job $job, array $others): void
    {
        $table = $link->connection->table(Config::table_locks());
        $jobs = $link->connection->table(Config::table_jobs());
        foreach (self::keys($job) as [$cachePrefix, $key]) {
            // A lock taken after this job was last known alive is another job's too.
            $delete = $link->pdo()->prepare("DELETE FROM $table WHERE lock_key = :name AND NOT FIND_IN_SET(owner, :others)
                AND acquired_at <= (SELECT reserved_at + INTERVAL 2 SECOND FROM $jobs WHERE id = :job)");
            $delete->execute(['name' => $key, 'job' => $job->id, 'others' => implode(',', $others)]);
            if ($delete->rowCount() > 0) {
                LockNotingCache::unwrap(Queuety::cache())->delete($cachePrefix . $key);
            }
        }
    }

    /** @return list<array{string, string}> */
    private static function keys(Job $job): array
    {
        try {
            $instance = Queuety::registry()->is_job_class($job->handler) ? JobSerializer::deserialize($job->handler, $job->payload) : null;
            $stack = $instance !== null && method_exists($instance, 'middleware') ? (array) $instance->middleware() : [];
        } catch (Throwable) {
            return []; // a job that cannot be built never reached its middleware
        }
        $keys = [];
        foreach ($stack as $middleware) {
            foreach (LockNotingCache::PREFIXES as $class => $prefix) {
                if ($middleware instanceof $class) {
                    $keys[] = [$prefix, (new ReflectionProperty($class, 'key'))->getValue($middleware) ?? $instance::class];
                }
            }
        }
        return $keys;
    }
}
