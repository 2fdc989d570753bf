<?php

// A must-use plugin for a site on which real plugins are compared between two runners.

declare(strict_types=1);

namespace Probe\Plugins;

use WP_Error;

// Work that is scheduled for later than this is put off by a day, so that what runs does not depend on a runner's speed.
const SOON_SECONDS = 10;

add_filter('schedule_event', static function (mixed $event): mixed {
    if ($event && $event->timestamp > time() + SOON_SECONDS) {
        $event->timestamp += DAY_IN_SECONDS;
    }
    return $event;
}, PHP_INT_MAX);

add_action('action_scheduler_stored_action', static function (int|string $id): void {
    global $wpdb;
    $wpdb->query($wpdb->prepare(
        "UPDATE {$wpdb->prefix}actionscheduler_actions SET scheduled_date_gmt = scheduled_date_gmt + INTERVAL 1 DAY
        WHERE action_id = %d AND scheduled_date_gmt > UTC_TIMESTAMP() + INTERVAL %d SECOND",
        $id,
        SOON_SECONDS,
    ));
});

// Site Health would judge the home page by how busy the machine is.
add_filter('site_status_good_response_time_threshold', static fn (): int => PHP_INT_MAX);

// The test's mock stands in for the directory of plugins.
remove_filter('automatic_updater_disabled', '__return_true');
add_filter('pre_http_request', static function (mixed $answer, array $options, string $url): mixed {
    $mock = str_contains($url, '//api.wordpress.org/plugins/update-check/') ? get_option('mock_directory') : false;
    return $mock ? wp_remote_get($mock) : $answer;
}, 10, 3);

// By now WordPress has moved the old folder away.
add_filter('upgrader_clear_destination', static function (mixed $result, string $from, string $to, array $update): mixed {
    if (($update['plugin'] ?? '') !== 'doomed/doomed.php') {
        return $result;
    }
    update_option('doomed_folder', is_dir(WP_PLUGIN_DIR . '/doomed') ? 'there' : 'away');
    return new WP_Error('doomed', 'The disk is full.');
}, PHP_INT_MAX, 4);
