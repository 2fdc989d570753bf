<?php

// One of each kind of thing that the plugin can run. Each notes that it ran, and does what its script says.

declare(strict_types=1);

namespace Probe;

use Generator;
use Queuety\Contracts;
use Queuety\Dispatchable;
use Queuety\Heartbeat;
use Queuety\Middleware;
use RuntimeException;

function note(string $line): void
{
    file_put_contents(getenv('LEDGER_DIR') . '/notes', "$line\n", FILE_APPEND);
}

/** Notes the name, then applies: eval, gate, sleep, and fault on the first `faults` runs or on all. */
function act(string $name, array $script): void
{
    $dir = getenv('LEDGER_DIR');
    note($name);
    file_put_contents("$dir/pid-$name", getmypid() . "\n");
    isset($script['eval']) && eval($script['eval']);
    while (isset($script['gate']) && !is_file("$dir/{$script['gate']}")) {
        usleep(5000);
    }
    if (isset($script['sleep']) && sleep($script['sleep']) !== 0) {
        note('woken early');
    }
    if (isset($script['faults']) && count(array_keys(file("$dir/notes"), "$name\n")) > $script['faults']) {
        return;
    }
    match ($script['fault'] ?? '') {
        '' => null,
        'throw' => throw new RuntimeException('failed as scripted'),
        'garble' => throw new RuntimeException("bad \xff" . str_repeat('😀', 300_000)),
        'exit' => exit(0),
        'die' => wp_die('<p>died as scripted</p>'),
        'fatal' => trigger_error('fatal as scripted', E_USER_ERROR),
        'memory' => ini_set('memory_limit', '100M') . str_repeat('x', 200 << 20),
        'kill' => posix_kill(getmypid(), SIGKILL),
        'kill-child' => posix_kill(worker_pid(), SIGKILL) && sleep(600),
        'socket' => fread(($pair = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0))[0], count($pair)),
        'transaction' => $GLOBALS['wpdb']->query('BEGIN') . add_option('uncommitted', 1) . sleep(600),
    };
}

trait Plain
{
    public function config(): array
    {
        return [];
    }
}

class Handler implements \Queuety\Handler
{
    use Plain;

    public function handle(array $payload): void
    {
        act($payload['name'] ?? 'handler', $payload);
    }
}

class Nothing implements \Queuety\Handler
{
    use Plain;

    public function handle(array $payload): void
    {
    }
}

class Limited extends Handler
{
    public function config(): array
    {
        return ['rate_limit' => [3, 3600]];
    }
}

class Listed extends Handler
{
    public function config(): array
    {
        return ['max_attempts' => 5, 'backoff' => [0, 700]];
    }
}

class Job implements Contracts\Job
{
    use Dispatchable;

    public function __construct(public string $name, public array $script = [])
    {
    }

    public function handle(): void
    {
        act($this->name, $this->script);
    }

    public function failed(\Throwable $error): void
    {
        act("failed($this->name)", ['fault' => $this->script['hook'] ?? '']);
    }

    public function middleware(): array
    {
        return match ($this->script['middleware'] ?? '') {
            '' => [],
            'unique' => [new Middleware\UniqueJob('the-key')],
            'overlap' => [new Middleware\WithoutOverlapping('the-key')],
            'rate' => [new Middleware\RateLimited(4, 3600)],
            'timeout' => [new Middleware\Timeout(1)],
        };
    }
}

class OneTry extends Job
{
    public int $tries = 1;
}

class Strict extends Job
{
    public int $tries = 2;
    public int $timeout = 1;
    public array $backoff = [900];
}

/** A step takes its script from the state, under its own name. */
class First implements \Queuety\Step
{
    use Plain;

    public function handle(array $state): array
    {
        $name = strtolower(substr(static::class, strlen('Probe\\')));
        act($name, $state["do_$name"] ?? []);
        return [$name => implode('+', array_intersect(['first', 'second', 'third'], array_keys($state)))];
    }
}

class Second extends First
{
}

class Third extends First
{
}

class Item implements Contracts\ForEachHandler
{
    use Plain;

    public function handle_item(array $state, mixed $item, int $index): array
    {
        act("item$index", $item);
        return ['index' => $index];
    }
}

class Stream implements Contracts\StreamingStep
{
    use Plain;

    public function stream(array $state, array $existing_chunks = []): Generator
    {
        foreach (array_slice(['a', 'b', 'c'], count($existing_chunks)) as $chunk) {
            act("chunk-$chunk", $state["do_$chunk"] ?? []);
            yield $chunk;
        }
    }

    public function on_complete(array $chunks, array $state): array
    {
        return ['streamed' => implode('', $chunks)];
    }
}

class Action implements Contracts\StateAction
{
    public function handle(array $state, ?string $event = null, array $event_payload = [], array $payload = []): array|string
    {
        act('action', $state);
        return 'done';
    }
}

class Undo implements Contracts\Compensation
{
    public function handle(array $state): void
    {
        note('undo');
    }
}

/** A callback of a batch, a chain or a deadline. */
class Then
{
    public function handle(mixed $subject): void
    {
        act(strtolower(substr(static::class, strlen('Probe\\'))), is_array($subject) ? $subject['do_late'] ?? [] : []);
    }
}

class Caught extends Then
{
}

class Last extends Then
{
}

class Late extends Then
{
}

function beat(array $progress): void
{
    Heartbeat::beat($progress);
}
