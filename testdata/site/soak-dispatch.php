<?php

// Dispatches the work that the soak has scripted. The soak knows which parts each kind has.

declare(strict_types=1);

namespace Soak;

use PDOException;
use Queuety\Queuety;
use Queuety\WorkflowBuilder;

require_once __DIR__ . '/soak-handlers.php';

/** @param list<string> $names */
function dispatch(array $names): void
{
    $awaited = 0;
    foreach ($names as $name) {
        $script = Run::script($name);
        $jobs = array_map(
            static fn (string $part): Job => Run::scriptOf($name, $part)['Fails'] === 'always' ? new DoomedJob($name, $part) : new Job($name, $part),
            $script['Members'] ?? [],
        );
        $state = ['work' => $name, 'members' => $script['Members']];
        match ($script['Kind']) {
            'job' => Queuety::dispatch($jobs[0])->id(),
            'chain' => Queuety::chain($jobs)->catch(ChainCatch::class)->dispatch(),
            'batch' => Queuety::create_batch($jobs)->name($name)
                ->then(BatchThen::class)->catch(BatchCatch::class)->finally(BatchFinally::class)->dispatch(),
            'awaited' => $awaited = workflow($name, 'signalled', 0)->dispatch($state),
            default => workflow($name, $script['Kind'], $awaited)->dispatch($state),
        };
    }
}

/** Every workflow has a first and a last step, and its kind says what lies between. */
function workflow(string $name, string $kind, int $awaited): WorkflowBuilder
{
    $workflow = Queuety::workflow($name)->max_attempts(AMPLE_ATTEMPTS)->compensate_on_failure()->then(First::class)->compensate_with(Undo::class);
    match ($kind) {
        'sequential' => $workflow->then(Middle::class),
        'parallel' => $workflow->parallel([Middle::class, Beside::class]),
        'foreach' => $workflow->for_each('members', Item::class),
        'signalled' => $workflow->wait_for_signal('go'),
        'awaiting' => $workflow->wait_for_workflow($awaited, result_key: 'awaited'), // with no key, its state would replace ours
        'compensated' => $workflow->then(Doomed::class),
    };
    return $workflow->then(Last::class);
}

/** @param list<int> $workflows */
function signal(array $workflows): void
{
    foreach ($workflows as $id) {
        try {
            Queuety::signal($id, 'go');
        } catch (PDOException $error) {
            // It lost a lock to a worker and was rolled back. The workflow still waits, so it is signalled again.
            error_log("workflow $id was not signalled: {$error->getMessage()}");
        }
    }
}
