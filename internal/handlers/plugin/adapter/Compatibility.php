<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use PDOException;
use Queuety\Connection;
use Queuety\Worker;
use QueuetyPool\Refusal;
use ReflectionClass;
use ReflectionMethod;
use RuntimeException;
use Throwable;

/** Checks at start what the runner assumes of the plugin beyond its documented API. */
final class Compatibility
{
    private const TESTED = '0.22.0';

    /** The methods that the runner overrides or asks, and the properties and the private methods, marked with a dash, that it reaches. */
    private const MEMBERS = [
        'Queue' => ['complete', 'retry', 'bury'],
        'Logger' => ['log'],
        'WebhookNotifier' => ['notify'],
        'BatchManager' => ['-fire_callback'],
        'StateMachine' => ['handle_action_job', 'fail_action'],
        'WorkflowEventLog' => ['record_step_started', 'record_step_failed'],
        'RateLimiter' => ['register', 'is_registered', 'is_limited', 'record', 'time_until_available'],
        'Job' => ['is_workflow_step', '$payload'],
        'CronBridge' => ['is_installed'],
        'Workflow' => [
            'get_state', 'advance_step', 'fail', 'handle_for_each_step', 'handle_for_each_terminal_failure',
            'handle_signal_step', 'handle_wait_for_workflows_step', 'handle_run_workflow_step',
            'handle_start_workflows_step', 'handle_repeat_step',
            '-run_compensations', '-persist_internal_state', '-invalidate_workflow_cache',
            '-reconcile_waiting_for_workflows_for_dependency',
        ],
        'Connection' => ['pdo', 'table', 'table_prefix', '$pdo', '$host', '$user', '$password', '$dbname'],
        'Queuety' => ['$rate_limiter', 'set_cache'],
        'Middleware\UniqueJob' => ['$key'],
        'Middleware\WithoutOverlapping' => ['$key'],
    ];

    public static function version(): string
    {
        return defined('QUEUETY_VERSION') ? (string) QUEUETY_VERSION : '(version unknown)';
    }

    /** Comes before our subclasses are loaded, since a missing parent would be a fatal error. */
    public static function checkShape(): void
    {
        foreach (self::MEMBERS as $name => $members) {
            $class = class_exists("Queuety\\$name") ? new ReflectionClass("Queuety\\$name") : self::refuse("it has no class $name");
            foreach ($members as $member) {
                $usable = match ($member[0]) {
                    '$' => $class->hasProperty(substr($member, 1)),
                    '-' => $class->hasMethod(substr($member, 1)),
                    default => !$class->isFinal() && $class->hasMethod($member)
                        && $class->getMethod($member)->isPublic() && !$class->getMethod($member)->isFinal(),
                };
                $usable || self::refuse("$name::" . ltrim($member, '-') . ' is missing or closed to subclasses');
            }
        }
    }

    public static function callPrivate(object $object, string $method, mixed ...$arguments): mixed
    {
        return (new ReflectionMethod($object, $method))->invoke($object, ...$arguments);
    }

    /** Fails a made-up job and sweeps no rows, which writes nothing. */
    public static function checkBehaviour(Worker $worker, Ledger $ledger, Connection $connection, Sequels $sequels): void
    {
        try {
            $failure = new RuntimeException('self-check');
            $ledger->open('', '', $failure);
            $row = ['id' => 1, 'handler' => '(self-check)', 'payload' => '[]', 'attempt' => 2, 'max_attempts' => 1];
            $worker->process_job(new TrapJob(PluginAdapter::job($row), ['max_attempts' => 3, 'backoff' => [7]], $failure));
            $result = $ledger->result();
            $seen = [$result['outcome'], $result['delay'], $result['error'], array_column($result['logs'], 'event'), $result['webhooks']];
            $seen === ['retried', 7, 'self-check', ['failed', 'retried'], ['job.failed']]
                || throw new Refusal('its worker settles a failure as ' . json_encode($seen));

            $checkDeadline = static fn (OneRowConnection $narrowed): int => Chores::checkDeadline($narrowed, $sequels);
            foreach ([Chores::tick(...), $checkDeadline] as $sweep) {
                $narrowed = new OneRowConnection($connection, 0);
                try {
                    $sweep($narrowed);
                } catch (PDOException) {
                    // A table that is missing or away says nothing of the version.
                }
                $narrowed->narrowing->narrowed || throw new Refusal('a sweep does not list its rows');
            }
        } catch (Throwable $error) {
            self::refuse($error->getMessage());
        }
    }

    private static function refuse(string $why): never
    {
        throw new Refusal(sprintf('Queuety %s is not compatible (%s is): %s', self::version(), self::TESTED, $why));
    }
}
