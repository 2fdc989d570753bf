<?php

// Records what a process sees, from the first line of wp-config.php, which requires this file, to the end of its shutdown work.

declare(strict_types=1);

namespace Probe\Witness;

use function Probe\Everyday\{pairs, server_variables, surroundings};

require_once __DIR__ . '/everyday.php';

/** @return array<string, string> What the first call saw. */
function at_start(): array
{
    static $seen;
    return $seen ??= pairs(['server' => server_variables(), 'request' => request(), 'process' => ['directory' => getcwd()]]);
}

/** @return array<string, mixed> */
function request(): array
{
    return ['get' => $_GET, 'post' => $_POST, 'cookie' => $_COOKIE, 'files' => $_FILES, 'request' => $_REQUEST, 'cron' => defined('DOING_CRON')];
}

/** @return array<string, string> */
function now(): array
{
    $seen = surroundings();
    unset($seen['fired']);
    $seen['request'] = request();
    $seen['process'] += [
        'sapi' => PHP_SAPI, 'buffers' => ob_list_handlers(), 'ssl' => is_ssl(), 'ajax' => wp_doing_ajax(), 'locale' => setlocale(LC_ALL, '0'),
        'language' => determine_locale(), 'files' => get_filesystem_method(), 'drop-ins' => array_keys(get_dropins()),
    ];
    foreach ($GLOBALS as $name => $value) {
        // PHP makes a superglobal when it first compiles its name.
        if (!preg_match('/^_[A-Z]+$/', $name)) {
            $seen['global'][$name] = is_scalar($value) ? $value : get_debug_type($value);
        }
    }
    return pairs($seen);
}

/** @return array<string, true> The actions that have fired since the last call. */
function fired(): array
{
    static $before = [];
    $names = array_keys(array_diff_assoc($GLOBALS['wp_actions'], $before));
    $before = $GLOBALS['wp_actions'];
    // Whether a boot refreshes a transient is chance.
    return array_fill_keys(preg_grep('/option|transient/', $names, PREG_GREP_INVERT), true);
}

/**
 * @param array<string, string> $before
 * @param array<string, string> $after
 * @return array<string, string>
 */
function changes(array $before, array $after): array
{
    return array_diff_assoc($after, $before) + array_fill_keys(array_keys(array_diff_key($before, $after)), 'gone');
}

/** Leaves the process as jobs do that go on at shutdown. */
function leave_state(): void
{
    WP_Filesystem();
    wp_set_current_user(1);
    wp_insert_post(['post_title' => 'Witness', 'post_status' => 'publish']);
    $GLOBALS['left_by_the_job'] = 'a global';
    $_GET['left'] = $_SERVER['LEFT'] = 'by the job';
    add_filter('left_by_the_job', '__return_true');
    ini_set('precision', '10');
    date_default_timezone_set('America/Lima');
    umask(0027);
    chdir(WP_CONTENT_DIR);
}

/** The work of a job. The file is written once the process has shut down. */
function testify(string $file): void
{
    $seen = ['config' => at_start(), 'boot' => pairs(['fired' => fired()])];
    // Only some requests have the admin functions. From here on both sides do, so that their files and hooks hide nothing else.
    $seen['boot'] += pairs(['process' => ['admin functions' => function_exists('get_plugins')]]);
    require_once ABSPATH . 'wp-admin/includes/admin.php';
    $seen['job'] = now();
    leave_state();
    $left = now();
    $seen['work'] = changes($seen['job'], $left) + pairs(['fired' => fired()]);
    $atShutdown = static function () use (&$seen, $left): void {
        $seen['shutdown'] = changes($left, now()) + ['ran' => 'true'];
    };
    add_action('shutdown', $atShutdown);
    register_shutdown_function(static function () use (&$seen, $left, $file): void {
        $seen['end'] = changes($left, now()) + pairs(['fired' => fired()]);
        $flat = [];
        foreach ($seen as $moment => $pairs) {
            foreach ($pairs as $name => $value) {
                $flat["$moment $name"] = $value;
            }
        }
        file_put_contents($file, json_encode($flat, JSON_UNESCAPED_SLASHES));
    });
}

at_start();
