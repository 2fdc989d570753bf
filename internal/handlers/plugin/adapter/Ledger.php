<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use Queuety\Job;
use QueuetyPool\Channel;
use QueuetyPool\ErrorText;
use QueuetyPool\Interruption;
use Throwable;

/**
 * What the plugin has decided for the current job. Go writes it, under the job's claim: at the end and
 * in the next job's commit where it can, and at once where a hook is about to rely on it.
 */
final class Ledger
{
    /** Thrown in place of running the handler, to have the plugin settle a failure that it did not see. */
    public ?Throwable $trap = null;
    public ?Job $job = null;
    public string $handler = '';
    public string $context = '';
    public bool $lost = false;
    public bool $deferred = false;

    /** The request is to run a job, and not to do its bookkeeping or a chore. */
    public bool $runsHandler = false;

    /** The outage that has kept the job from running to its end. Its attempt is then given back. */
    public string $cut = '';

    /** A statement on one of the plugin's tables that the server will never take. */
    public string $refusal = '';

    /** The heap that earlier jobs have left, which is no part of this job's peak. */
    public int $inheritedKb = 0;

    private string $outcome = '';
    private bool $written = false;
    private bool $notedLock = false;
    private int $delay = 0;
    private string $error = '';

    /** @var list<array<string, mixed>> */
    private array $logs = [];

    /** @var list<string> */
    private array $webhooks = [];

    public function __construct(private readonly Channel $channel)
    {
    }

    public function open(string $handler, string $context, ?Throwable $trap): void
    {
        [$this->handler, $this->context, $this->trap] = [$handler, $context, $trap];
        $this->lost = $this->deferred = $this->written = $this->runsHandler = $this->notedLock = false;
        $this->outcome = $this->error = $this->cut = $this->refusal = '';
        $this->job = null;
        $this->logs = $this->webhooks = [];
    }

    public function decide(string $outcome, int $delay = 0, string $error = ''): void
    {
        $this->proceed();
        // Middleware may throw after the handler has returned; the job has then not completed.
        $this->logs = array_values(array_filter($this->logs, static fn (array $row): bool => $row['event'] !== 'completed'));
        [$this->outcome, $this->written, $this->delay, $this->error] = [$outcome, false, $delay, ErrorText::clean($error)];
    }

    /** The plugin names the delay first, and the error only in the log row that follows, so the outcome waits for that. */
    public function retry(int $delay): void
    {
        $this->delay = $delay;
    }

    /** Unwinds the plugin's worker, which is about to fail the job, if the error is no fault of the job's. */
    public function excuse(string $error): void
    {
        $this->noteRefusal($error);
        if ($this->trap !== null || !Outage::isMessageOf($error)) {
            return;
        }
        if ($this->outcome === 'completed' && $this->notedLock) {
            // The handler has returned, and middleware could not give back its lock. Go frees that.
            $this->announce('job.completed');
            throw new Interruption();
        }
        $this->blameOutage($error);
        $this->proceed();
    }

    /** Counts the job as cut short, if the error is that of an outage and the pool has met one too. */
    public function blameOutage(string $error): void
    {
        if ($this->lost || !Outage::isMessageOf($error)) {
            return;
        }
        $answer = $this->ask(['outage' => true]);
        $this->lost = $answer['lost'];
        $this->cut = $answer['outage'] ? ErrorText::clean("the database was away or read-only: $error") : '';
    }

    public function noteRefusal(string $error): void
    {
        if ($this->trap === null && Outage::isRefusalOfPluginsTable($error)) {
            $this->refusal = $error;
        }
    }

    /** Gives the attempt back, for a write of the plugin's that met a passing error and cannot be made again alone. */
    public function cutShort(string $error): void
    {
        if ($this->runsHandler) {
            $this->cut = ErrorText::clean("a write of the plugin's met a passing error: $error");
            $this->proceed();
        }
    }

    /**
     * Has Go start a new timeout, and know whom to blame if PHP dies.
     *
     * @param array{workflow: int, index: int} $compensation
     */
    public function beginCompensation(array $compensation): void
    {
        $this->ask(compact('compensation'));
    }

    /** Has Go record a lock before middleware takes it, so that it is freed however the job ends. */
    public function noteLock(string $table, string $owner): void
    {
        $this->notedLock = true;
        $this->lost = $this->ask(['lock' => compact('table', 'owner')])['lost'];
        $this->proceed();
    }

    /** @param array<string, mixed> $row */
    public function log(array $row): void
    {
        if ($row['event'] === 'failed') {
            $this->excuse($row['error_message'] ?? '');
            $this->decide('retried', $this->delay);
        }
        if ($row['event'] === 'buried' && $this->outcome !== 'buried') {
            // A for-each branch, which the plugin's workflow buries itself.
            $this->excuse($row['error_message'] ?? '');
            [$this->outcome, $this->written] = ['buried', true];
        }
        $this->logs[] = $row;
        $this->error = $row['error_message'] ?? $this->error;
    }

    public function announce(string $event): void
    {
        if ($event === 'job.completed' && $this->outcome === '') {
            // Middleware has skipped the handler. The plugin counts the job as done, and leaves its row.
            $this->decide('completed');
            $this->log(['event' => 'completed', 'skipped' => true]);
        }
        $this->webhooks[] = $event;
    }

    /** Has Go write what is pending and prove the claim. It waits out an outage of the database. */
    public function flush(): void
    {
        $this->proceed();
        $pending = $this->written || $this->outcome === '' ? ['outcome' => ''] : [];
        $this->lost = $this->ask(['record' => $pending + $this->result()])['lost'];
        $this->proceed();
        $this->written = $this->outcome !== '';
        $this->logs = [];
    }

    /** Asks for one start under a rate limit that the whole fleet shares. */
    public function takeTurn(int $max, int $window): bool
    {
        $answer = $this->ask(['turn' => ['rate_limit' => [$max, $window]]]);
        [$this->lost, $this->deferred] = [$answer['lost'], $answer['limited']];
        return !$this->lost && !$this->deferred;
    }

    /**
     * @param array<string, mixed> $question
     * @return array{lost: bool, limited: bool, outage: bool}
     */
    private function ask(array $question): array
    {
        return $this->channel->ask($question) ?? ['lost' => true, 'limited' => false, 'outage' => false];
    }

    public function proceed(): void
    {
        if ($this->lost || $this->deferred || $this->cut !== '') {
            throw new Interruption();
        }
    }

    /** @return array<string, mixed> */
    public function result(): array
    {
        return [
            // With no outcome decided, the plugin's workflow has completed the row itself.
            'outcome' => $this->outcome ?: 'completed',
            'written' => $this->written || $this->outcome === '',
            'delay' => $this->delay,
            'error' => $this->error,
            'logs' => $this->logs,
            'webhooks' => $this->webhooks,
        ];
    }
}
