<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Queuety\HandlerMetadata;
use Queuety\JobMetadata;
use Queuety\Queuety;

/** What a handler's class says of its timeout, tries, backoff and rate limit. */
final class Description
{
    public static function of(string $handler): object
    {
        $class = Queuety::registry()->class_name($handler);
        if ($class === null) {
            return (object) [];
        }
        if (Queuety::registry()->is_job_class($handler)) {
            $job = JobMetadata::from_class($class);
            return (object) [
                'timeout_seconds' => $job['timeout'],
                'max_attempts' => $job['tries'] === null ? null : max(1, $job['tries']),
                'backoff' => self::seconds($job['backoff']),
            ];
        }
        $metadata = HandlerMetadata::from_class($class);
        // The plugin's metadata empties a list, so that is read from the handler again.
        $backoff = $metadata['backoff'] === [] ? (new $class())->config()['backoff'] : $metadata['backoff'];
        return (object) [
            'max_attempts' => $metadata['max_attempts'],
            'backoff' => self::seconds($backoff),
            'rate_limit' => $metadata['rate_limit'],
        ];
    }

    /** @return list<int>|string|null */
    private static function seconds(array|string|null $backoff): array|string|null
    {
        $whole = static fn (mixed $seconds): int => is_scalar($seconds) ? max(0, (int) $seconds) : 0;
        return is_array($backoff) ? array_values(array_map($whole, $backoff)) : $backoff;
    }
}
