<?php

// The soak's PHP work. Each part does what the soak has scripted for it, and writes to the soak's ledger.

declare(strict_types=1);

namespace Soak;

use DateTimeImmutable;
use Queuety\Batch;
use Queuety\Contracts;
use Queuety\ExecutionContext;
use Queuety\Middleware;
use RuntimeException;
use Throwable;

/** One run of a part of a piece of work: a job, a step or a callback. */
final class Run
{
    private static ?DateTimeImmutable $idleSince = null;

    private function __construct(private readonly string $work, private readonly string $part)
    {
    }

    public static function of(string $work, string $part): void
    {
        (new self($work, $part))->perform();
    }

    /** @return array{Kind: string, Middleware: string, Members: ?list<string>, Parts: array<string, array<string, mixed>>} */
    public static function script(string $work): array
    {
        return json_decode(file_get_contents(getenv('LEDGER_DIR') . "/work/$work"), true, flags: JSON_THROW_ON_ERROR);
    }

    /** @return array{SleepMS: int, Fails: string, Callback: bool} */
    public static function scriptOf(string $work, string $part): array
    {
        // A part with no script is one that must not run, and the ledger will show if it did.
        return self::script($work)['Parts'][$part] ?? ['SleepMS' => 0, 'Fails' => '', 'Callback' => false];
    }

    private function perform(): void
    {
        $script = self::scriptOf($this->work, $this->part);
        $lock = fopen(getenv('LEDGER_DIR') . "/work/$this->work.$this->part", 'c+e');
        try {
            if (!flock($lock, LOCK_EX | LOCK_NB)) {
                $this->write('overlap');
            }
            $this->write('started');
            if ($script['Callback'] && $script['SleepMS'] > 0) {
                touch(getenv('LEDGER_DIR') . '/slow-callback-in-' . getenv('LEDGER_POOL'));
            }
            usleep($script['SleepMS'] * 1000);
            $hasFailed = fread($lock, 1) !== '';
            if ($script['Fails'] === 'always' || $script['Fails'] === 'once' && !$hasFailed) {
                fwrite($lock, "failed\n");
                $this->write('faulted');
                throw new RuntimeException('failed as scripted');
            }
            $this->write('ended');
        } finally {
            fclose($lock);
            self::$idleSince = new DateTimeImmutable();
        }
    }

    private function write(string $event): void
    {
        self::$idleSince ??= new DateTimeImmutable('@' . $_SERVER['REQUEST_TIME']);
        $entry = [
            'Event' => $event,
            'Job' => ExecutionContext::job_id() ?? 0,
            'Part' => "$this->work.$this->part",
            'PID' => getmypid(),
            'Parent' => \Probe\worker_pid(),
            'Pool' => getenv('LEDGER_POOL'),
            'At' => (new DateTimeImmutable())->format('Y-m-d\TH:i:s.uP'),
            'IdleSince' => self::$idleSince->format('Y-m-d\TH:i:s.uP'),
        ];
        file_put_contents(getenv('LEDGER_DIR') . '/ledger', json_encode($entry) . "\n", FILE_APPEND);
    }
}

/** More attempts than faults can use up, so that work which can complete must. */
const AMPLE_ATTEMPTS = 50;

class Job implements Contracts\Job
{
    /** The plugin computes the expiry from PHP's clock and judges it by the database's, which the soak sets ahead. */
    private const LOCK_SECONDS = 2 * 86400;

    public int $tries = AMPLE_ATTEMPTS;

    public function __construct(public string $work, public string $part)
    {
    }

    public function handle(): void
    {
        Run::of($this->work, $this->part);
    }

    public function failed(Throwable $error): void
    {
        Run::of($this->work, "$this->part-failed");
    }

    /** @return list<Contracts\Middleware> */
    public function middleware(): array
    {
        $key = "$this->work.$this->part";
        return match (Run::script($this->work)['Middleware']) {
            '' => [],
            'UniqueJob' => [new Middleware\UniqueJob($key)],
            'WithoutOverlapping' => [new Middleware\WithoutOverlapping($key, self::LOCK_SECONDS)],
        };
    }
}

final class DoomedJob extends Job
{
    public int $tries = 2;
}

/** A step's part is named like its class. */
abstract class Step implements \Queuety\Step
{
    /**
     * @param array<string, mixed> $state
     * @return array<string, mixed>
     */
    public function handle(array $state): array
    {
        $part = strtolower(substr(static::class, strlen('Soak\\')));
        Run::of($state['work'], $part);
        return [$part => true];
    }

    /** @return array<string, mixed> */
    public function config(): array
    {
        return [];
    }
}

final class First extends Step
{
}

final class Middle extends Step
{
}

final class Beside extends Step
{
}

final class Last extends Step
{
}

final class Doomed extends Step
{
    /** @return array<string, mixed> */
    public function config(): array
    {
        return ['max_attempts' => 2];
    }
}

final class Item implements Contracts\ForEachHandler
{
    /**
     * @param array<string, mixed> $state
     * @return array<string, mixed>
     */
    public function handle_item(array $state, mixed $item, int $index): array
    {
        Run::of($state['work'], $item);
        return [];
    }

    /** @return array<string, mixed> */
    public function config(): array
    {
        return [];
    }
}

final class Undo implements Contracts\Compensation
{
    /** @param array<string, mixed> $state */
    public function handle(array $state): void
    {
        Run::of($state['work'], 'undo');
    }
}

final class BatchThen
{
    public function handle(Batch $batch): void
    {
        Run::of($batch->name, 'then');
    }
}

final class BatchCatch
{
    public function handle(Batch $batch): void
    {
        Run::of($batch->name, 'catch');
    }
}

final class BatchFinally
{
    public function handle(Batch $batch): void
    {
        Run::of($batch->name, 'finally');
    }
}

final class ChainCatch
{
    public function handle(\Queuety\Job $link): void
    {
        Run::of($link->payload['work'], 'catch');
    }
}
