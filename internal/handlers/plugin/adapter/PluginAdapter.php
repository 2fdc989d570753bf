<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Queuety\Cache\MemoryCache;
use Queuety\Config;
use Queuety\CronBridge;
use Queuety\Exceptions\TimeoutException;
use Queuety\Job;
use Queuety\Queuety;
use Queuety\Worker;
use QueuetyPool\Adapter;
use QueuetyPool\Channel;
use QueuetyPool\ErrorText;
use QueuetyPool\Interruption;
use QueuetyPool\OwnerLock;
use QueuetyPool\Site;
use RuntimeException;
use Throwable;

/** Hands each request to the plugin's own engine. */
final class PluginAdapter implements Adapter
{
    public const MACHINE_ACTION = '__queuety_state_machine_action';

    private readonly Link $link;
    private readonly Ledger $ledger;
    private readonly int $heapAtStart;
    private readonly FencedWorkflow $workflows;
    private readonly Sequels $sequels;
    private readonly OwnerLock $ownerLock;
    private readonly SharedRateLimiter $limiter;
    private readonly Worker $worker;

    public function __construct(Site $site, private readonly Channel $channel)
    {
        Activation::check($site);
        Compatibility::checkShape();
        $connection = Queuety::connection();
        $this->link = new Link($connection);
        $this->ledger = new Ledger($channel);
        $this->ownerLock = new OwnerLock('plugin', fn (string $sql): mixed => $this->link->pdo()->exec($sql));
        $this->link->onReconnect = $this->ownerLock->takeAgain(...);
        $this->link->onPassingError = $this->ledger->cutShort(...);
        $this->sequels = new Sequels($this->link, $this->ledger);
        $this->workflows = new FencedWorkflow($this->link, $this->ledger, $this->sequels);
        $this->limiter = new SharedRateLimiter($this->ledger, Queuety::rate_limiter());
        // Rate limits, admission, schedules and the counts of batches are left out: the pool keeps those.
        $this->worker = new Worker(
            $connection,
            new LedgerQueue($connection, $this->ledger),
            new LedgerLogger($connection, $this->ledger),
            $this->workflows,
            Queuety::registry(),
            new Config(),
            webhook_notifier: new LedgerWebhooks($connection, $this->ledger),
            chunk_store: Queuety::chunk_store(),
            event_log: new FencedEvents($this->link, $this->ledger),
            state_machines: new FencedMachines($this->link, $this->ledger),
        );
        Compatibility::checkBehaviour($this->worker, $this->ledger, $connection, $this->sequels);
        $this->heapAtStart = memory_get_usage(true);
    }

    /** @return array<string, mixed> */
    public function findings(): array
    {
        $tables = [];
        foreach (['jobs', 'logs', 'queue_states', 'workflows', 'webhooks', 'batches', 'schedules', 'state_machines'] as $name) {
            $tables[$name] = $this->link->connection->table(Config::{"table_$name"}());
        }
        $tables['pool_prefix'] = $this->link->connection->table(Config::table_prefix() . 'pool_');
        return [
            'database' => $this->link->describe(),
            'tables' => $tables,
            'table_prefix' => $this->link->connection->table_prefix(),
            'plugin_version' => Compatibility::version(),
            // DISABLE_WP_CRON says nothing of this: a system's cron still runs wp-cron.php.
            'cron_takes_jobs' => Site::hasWordPress() && has_action('queuety_cron_process'),
            'cron_is_replaced' => CronBridge::is_installed(),
        ];
    }

    /**
     * @param array<string, mixed> $request
     * @return array<string, mixed>
     */
    public function handle(array $request): array
    {
        $this->ledger->open($request['job']['handler'] ?? '', $request['context'] ?? '', null);
        self::emptyCache($request['job']['workflow_id'] ?? $request['id'] ?? 0);
        memory_reset_peak_usage();
        $this->ledger->inheritedKb = max(0, memory_get_usage(true) - $this->heapAtStart) >> 10;
        if (isset($request['job'])) {
            $request['job']['payload'] = $request['payload'];
        }
        $this->sequels->compensations->dead = $request['dead_compensations'] ?? [];
        $began = $this->channel->workingNs();
        try {
            if (isset($request['mark']) && !$this->ownerLock->isFor($request['mark'])) {
                $this->ownerLock->takeFor($request['mark']);
            }
            $reply = match ($request['op']) {
                'ping' => [],
                'rehearse' => ['faults' => Rehearsal::faults($this->link)],
                'describe' => ['class' => Description::of($request['handler'])],
                'run' => $this->run($request),
                'fail' => $this->fail($request),
                'conclude' => $this->conclude($request['job'], $request['duration_ms'] ?? 0),
                'callback' => $this->callBack($request['job']['batch_id'], $request['callback']),
                'workflow' => $this->resumeWorkflow($request),
                default => (new Chores($this->link, $this->sequels))->run($request['op'], $request['id'] ?? 0),
            };
        } catch (Throwable $error) {
            $reply = ['error' => ErrorText::clean($error->getMessage() ?: $error::class)];
            $this->ledger->noteRefusal($reply['error']);
            if ($request['op'] === 'run') {
                $this->ledger->blameOutage($reply['error']);
            }
        }
        // The site's shutdown hooks have nobody to ask, and a large payload is not kept.
        [$this->ledger->runsHandler, $this->ledger->job] = [false, null];
        return $reply + [
            'working_us' => intdiv($this->channel->workingNs() - $began, 1000),
            'lost' => $this->ledger->lost,
            'deferred' => $this->ledger->deferred,
            'refusal' => $this->ledger->refusal,
            'cut' => $this->ledger->cut,
        ];
    }

    public function rollBack(): bool
    {
        return $this->link->rollBack();
    }

    private static function emptyCache(int $workflowId): void
    {
        $cache = LockNotingCache::unwrap(Queuety::cache());
        if ($cache instanceof MemoryCache) {
            $cache->flush();
        } elseif ($workflowId !== 0) {
            $cache->delete("queuety:wf_state:$workflowId");
            $cache->delete("queuety:wf_status:$workflowId");
        }
    }

    /**
     * @param array<string, mixed> $request
     * @return array<string, mixed>
     */
    private function run(array $request): array
    {
        $job = new JobWithPolicy(self::job($request['job']), $request['runtime']);
        $this->limiter->asking = ltrim(Queuety::registry()->class_name($job->handler) ?? '', '\\');
        // For each job, since the last may have set another cache.
        Queuety::set_cache(new LockNotingCache(LockNotingCache::unwrap(Queuety::cache()), $this->link, $this->ledger));
        $this->ledger->runsHandler = true;
        return $this->process($job);
    }

    /**
     * @param array<string, mixed> $request
     * @return array<string, mixed>
     */
    private function fail(array $request): array
    {
        $row = $request['job'];
        if (!empty($request['guess_locks'])) {
            MiddlewareLocks::release($this->link, self::job($row), $request['others_locks'] ?? []);
        }
        if (!empty($request['bare']) && $row['handler'] !== self::MACHINE_ACTION) {
            $row['handler'] = '(not loaded)';
        }
        $this->ledger->trap = $request['failure']['class'] === 'Timeout'
            ? new TimeoutException((int) ceil(($request['duration_ms'] ?? 0) / 1000))
            : new RuntimeException($request['failure']['message']);
        return $this->process(new TrapJob(self::job($row), $request['runtime'], $this->ledger->trap));
    }

    /** @return array<string, mixed> */
    private function process(Job $job): array
    {
        $this->ledger->job = $job;
        try {
            $this->worker->process_job($job);
        } catch (Interruption) {
            // The ledger says why.
        }
        return ['result' => $this->ledger->result()];
    }

    /**
     * @param array<string, mixed> $row
     * @return array<string, mixed>
     */
    private function conclude(array $row, int $durationMs): array
    {
        $this->ledger->job = self::job($row);
        $this->workflows->advance_step($row['workflow_id'], $row['id'], [], $durationMs);
        return [];
    }

    /** @return array<string, mixed> */
    private function callBack(int $batchId, string $callback): array
    {
        // The fence makes the connection again if it has been lost, since a callback first reads its batch on it.
        $fire = static fn (): mixed => Compatibility::callPrivate(Queuety::batch_manager(), 'fire_callback', $batchId, $callback);
        $this->link->write($this->ledger->flush(...), false, $fire);
        return [];
    }

    /**
     * @param array<string, mixed> $request
     * @return array<string, mixed>
     */
    private function resumeWorkflow(array $request): array
    {
        $this->sequels->finish($request['job']['workflow_id'], self::job($request['job']));
        return [];
    }

    /** @param array<string, mixed> $row */
    public static function job(array $row): Job
    {
        return Job::from_row([
            'status' => 'processing',
            'attempts' => $row['attempt'],
            'priority' => max(0, min(3, $row['priority'] ?? 0)),
            'reserved_at' => gmdate('Y-m-d H:i:s'),
            'depends_on' => ($row['depends_on'] ?? 0) ?: null,
            'concurrency_group' => $row['group'] ?? null,
            'concurrency_limit' => $row['group_limit'] ?? null,
            'cost_units' => $row['cost'] ?? 0,
        ] + $row);
    }
}
