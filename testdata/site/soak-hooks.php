<?php

// A must-use plugin with the soak's actions and events. They have a ledger of their own, in which a job is known by its name.

declare(strict_types=1);

namespace SoakHooks;

use DateTimeImmutable;
use RuntimeException;

require_once __DIR__ . '/../worker.php';

const EVENT_HOOKS = 3;

define('BOOTED_SITE', get_current_blog_id());
if (getenv('LEDGER_POOL') && is_file(getenv('LEDGER_DIR') . '/broken-site-' . BOOTED_SITE)) {
    throw new RuntimeException('this site is broken');
}

function write(string $event, string $name): void
{
    $entry = [
        'Event' => $event,
        'Part' => $name,
        'PID' => getmypid(),
        'Parent' => $event === 'planned' ? 0 : \Probe\worker_pid(),
        'Pool' => (string) getenv('LEDGER_POOL'),
        'At' => (new DateTimeImmutable())->format('Y-m-d\TH:i:s.uP'),
        'IdleSince' => (new DateTimeImmutable('@' . $_SERVER['REQUEST_TIME']))->format(DATE_RFC3339),
    ];
    file_put_contents(getenv('LEDGER_DIR') . '/hooks/ledger', json_encode($entry) . "\n", FILE_APPEND);
}

/** @param string $then A way to fail, "follow" to schedule an event, or nothing. */
function run(string $name, int $sleepMs, string $then): void
{
    if (!str_ends_with($name, '@' . BOOTED_SITE) || get_current_blog_id() !== BOOTED_SITE) {
        write('astray', $name);
    }
    // Each hook stands for a line of one place, but for the one that --parallel opens.
    $lock = fopen(getenv('LEDGER_DIR') . '/hooks/' . current_action() . '@' . BOOTED_SITE, 'ce');
    if (current_action() !== 'soak_parallel' && !flock($lock, LOCK_EX | LOCK_NB)) {
        write('overlap', $name);
    }
    try {
        write('started', $name);
        if ($sleepMs >= 200) {
            touch(getenv('LEDGER_DIR') . '/slow-hook-in-' . getenv('LEDGER_POOL'));
        }
        usleep($sleepMs * 1000);
        if ($then === 'follow') {
            schedule_event("event-after-$name", 0, '');
        }
        write(in_array($then, ['throw', 'exit', 'kill'], true) ? 'faulted' : 'ended', $name);
        match ($then) {
            'throw' => throw new RuntimeException('failed as scripted'),
            'exit' => exit(0),
            'kill' => posix_kill(getmypid(), SIGKILL),
            default => null,
        };
    } finally {
        fclose($lock);
    }
}

function schedule_event(string $name, int $sleepMs, string $then): void
{
    if (wp_schedule_single_event(time(), 'soak_event' . crc32($name) % EVENT_HOOKS, [$name, $sleepMs, $then]) === true) {
        write('planned', $name);
    }
}

/** @param list<object{Name: string, Hook: string, SleepMS: int, Then: string}> $jobs */
function dispatch(array $jobs): void
{
    foreach ($jobs as $job) {
        if ($job->Hook !== 'event') {
            as_enqueue_async_action("soak_$job->Hook", [$job->Name, $job->SleepMS, $job->Then]) && write('planned', $job->Name);
            continue;
        }
        // Unlike a web request, this one changes the option as it is now, so that only a pool could lose an event.
        $wpdb = $GLOBALS['wpdb'];
        $wpdb->query('START TRANSACTION');
        $wpdb->query("SELECT 1 FROM $wpdb->options WHERE option_name = 'cron' FOR UPDATE");
        wp_cache_flush();
        schedule_event($job->Name, $job->SleepMS, $job->Then);
        $wpdb->query('COMMIT');
    }
}

function begin_recurring(): void
{
    wp_schedule_event(time(), 'soak', 'soak_recurring');
    function_exists('as_schedule_recurring_action') && as_schedule_recurring_action(time(), 2, 'soak_recurring');
}

foreach (['action', 'parallel', ...array_map(static fn (int $n): string => "event$n", range(0, EVENT_HOOKS - 1))] as $hook) {
    add_action("soak_$hook", run(...), 10, 3);
}
add_action('soak_recurring', static fn (): mixed => usleep(100000));
add_filter('cron_schedules', static fn (array $all): array => $all + ['soak' => ['interval' => 2, 'display' => 'Soak']]);
