<?php

// A must-use plugin that times a pool's boots, and the requests and jobs of the benchmark, by one clock.
// wp-config.php sets BOOT_BEGAN.

declare(strict_types=1);

namespace Bench;

function note(string $file, string|int|float ...$fields): void
{
    file_put_contents(getenv('LEDGER_DIR') . "/$file", implode(' ', $fields) . "\n", FILE_APPEND);
}

/** Some boots stop after the must-use plugins, so each is noted there too, with no length. */
function note_boot(float $seconds): void
{
    $used = getrusage();
    $cpu = $used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec'] + ($used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec']) / 1e6;
    note('boots', getmypid() . '-' . BOOT_BEGAN, $seconds, $cpu);
}

/** Its wait counts from the end of this request. */
function store_now(string $kind, string $name): void
{
    $isStored = $kind === 'action' ? as_enqueue_async_action('bench', [$name]) : wp_schedule_single_event(time(), 'bench', [$name]);
    $isStored && add_action('shutdown', static fn () => note('origins', $name, microtime(true)), PHP_INT_MAX);
}

/** Its wait counts from when it is due. */
function store_ahead(string $kind, string $name, int $due, string $hook = 'bench'): void
{
    $isStored = $kind === 'action' ? as_schedule_single_action($due, $hook, [$name]) : wp_schedule_single_event($due, $hook, [$name]);
    $isStored && note('origins', $name, $due);
}

foreach (['bench', 'bench_other'] as $hook) {
    add_action($hook, static fn (string $name) => note('starts', $name, microtime(true)));
}

if (getenv('LEDGER_POOL')) {
    note_boot(0);
    add_action('wp_loaded', static fn () => note_boot(microtime(true) - BOOT_BEGAN), PHP_INT_MAX);
}

if (isset($_GET['bench'])) {
    add_action('wp_loaded', static function (): void {
        store_now($_GET['bench'], $_GET['job']);
        exit;
    });
}
