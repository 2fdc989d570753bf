<?php

// A must-use plugin for a site whose actions and events are tested. It keeps the site's HTTP on loopback, and its mail in.

declare(strict_types=1);

namespace Hooked;

use WP_Error;

function path(string $name): string
{
    return getenv('LEDGER_DIR') . "/$name";
}

function note(string|int|float $text): void
{
    file_put_contents(path('notes'), "$text\n", FILE_APPEND | LOCK_EX);
}

/** Notes that it waits, and then waits for the test to make a file of that name. */
function gate(string $name): void
{
    note("at $name");
    while (!is_file(path($name))) {
        usleep(5000);
    }
    note("past $name");
}

// The first argument of "probe", and of "probe_0" to "probe_9", is the code to run.
foreach (['probe', ...array_map(static fn (int $n): string => "probe_$n", range(0, 9))] as $hook) {
    add_action($hook, static function (string $code = ''): void {
        eval("namespace Hooked; $code");
    });
}
add_action('nothing', '__return_null');
add_action('nothing_else', '__return_null');

define('WP_ACCESSIBLE_HOSTS', '127.0.0.1');
add_filter('pre_wp_mail', '__return_true');
add_filter('pre_http_request', static function (mixed $answer, array $options, string $url): mixed {
    return parse_url($url, PHP_URL_HOST) === '127.0.0.1' ? $answer : new WP_Error('blocked', 'no HTTP in tests');
}, 10, 3);
add_filter('http_request_host_is_external', static fn (bool $isAllowed, string $host): bool => $host === '127.0.0.1', 10, 2);
add_filter('http_allowed_safe_ports', static fn (array $ports, string $host, string $url): array => [parse_url($url, PHP_URL_PORT)], 10, 3);
add_filter('automatic_updater_disabled', '__return_true');
