<?php

// A must-use plugin for a site that has a web server. It lets the site reach itself, and leaves mail to sendmail_path.

declare(strict_types=1);

// hooks.php has added these. WP_HTTP_BLOCK_EXTERNAL still holds.
remove_all_filters('pre_wp_mail');
remove_all_filters('pre_http_request');

add_action('http_api_curl', static function (CurlHandle $request): void {
    curl_setopt($request, CURLOPT_CONNECT_TO, ['example.test::127.0.0.1:']);
});
add_filter('http_request_args', static fn (array $options): array => ['sslcertificates' => getenv('SITE_CERTIFICATE')] + $options);

// The process that only sets off wp-cron.php must leave no trace of its own.
if (getenv('SITE_WITHOUT_PLUGINS')) {
    add_filter('option_active_plugins', '__return_empty_array');
}
