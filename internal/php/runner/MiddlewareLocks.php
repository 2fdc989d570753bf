<?php

declare(strict_types=1);

namespace QueuetyPool;

use Queuety\Config;
use Queuety\Job;
use Queuety\JobSerializer;
use Queuety\Middleware\UniqueJob;
use Queuety\Middleware\WithoutOverlapping;
use Queuety\Queuety;
use ReflectionProperty;
use Throwable;

/** Frees the locks that a job held when it died. Left in place, they would have its retry skipped. */
final class MiddlewareLocks
{
    public static function release(Link $link, Job $job): void
    {
        $table = $link->connection->table(Config::table_locks());
        $jobs = $link->connection->table(Config::table_jobs());
        foreach (self::keys($job) as [$cachePrefix, $key]) {
            // A lock taken after this job was last known alive is another job's.
            $delete = $link->pdo()->prepare("DELETE FROM $table WHERE lock_key = :name
                AND acquired_at <= (SELECT reserved_at + INTERVAL 2 SECOND FROM $jobs WHERE id = :job)");
            $delete->execute(['name' => $key, 'job' => $job->id]);
            if ($delete->rowCount() > 0) {
                Queuety::cache()->delete($cachePrefix . $key);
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
            foreach ([UniqueJob::class => 'queuety:lock:', WithoutOverlapping::class => 'queuety:overlap:'] as $class => $prefix) {
                if ($middleware instanceof $class) {
                    $keys[] = [$prefix, (new ReflectionProperty($class, 'key'))->getValue($middleware) ?? $instance::class];
                }
            }
        }
        return $keys;
    }
}
