<?php

// A must-use plugin for each site of the soak's host.

declare(strict_types=1);

namespace Soak\Host;

function record(string $what, string $name): void
{
    $line = implode(' ', [$what, $name, posix_geteuid(), getenv('LEDGER_POOL'), microtime(true)]);
    file_put_contents(getenv('LEDGER_DIR') . '/ledger', "$line\n", FILE_APPEND);
}

function store(bool $isAction, int $due, string $name, int $milliseconds): void
{
    $arguments = [$name, $milliseconds];
    ($isAction ? as_schedule_single_action($due, 'soak', $arguments) : wp_schedule_single_event($due, 'soak', $arguments)) || exit(1);
}

add_action('soak', static function (string $name, int $milliseconds): void {
    record('begin', $name);
    usleep(1000 * $milliseconds);
    record('end', $name);
}, 10, 2);

if (is_file(getenv('LEDGER_DIR') . '/broken-' . posix_geteuid())) {
    throw new \Error('the site is broken');
}
