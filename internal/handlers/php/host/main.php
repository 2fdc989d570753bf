<?php

// The runner's entry point. It runs in the global scope, as WordPress needs to be loaded in.

declare(strict_types=1);

spl_autoload_register(static function (string $class) use ($queuety_pool): void {
    if (isset($queuety_pool['classes'][$class])) {
        eval($queuety_pool['classes'][$class]);
    }
});

if (PHP_VERSION_ID < 80200) {
    $queuety_pool = ['message' => 'Queuety needs PHP 8.2 or later, and this is ' . PHP_VERSION, 'refused' => true];
    file_put_contents('php://fd/4', json_encode(['boot_failed' => $queuety_pool]) . "\n");
    exit(1);
}

// Some hosts disable ini_set(). Under WP-CLI a call to it then does nothing, where it would be a fatal error.
if (!function_exists('ini_set')) {
    function ini_set(string $option, mixed $value): bool
    {
        return false;
    }
}

$queuety_pool = new QueuetyPool\Host(
    new QueuetyPool\Channel($queuety_pool['in'], fopen('php://fd/4', 'wb')),
    new QueuetyPool\Site($queuety_pool['site']),
    $queuety_pool['adapter'] ?: QueuetyPool\NoAdapter::class,
);

try {
    // PHP applies this setting to a script, and not to code on its command line as this is.
    if (ini_get('auto_prepend_file') !== '') {
        require_once ini_get('auto_prepend_file');
    }
    require $queuety_pool->site->prepare();
    if ($queuety_pool->site->stoppedAfterConfig()) {
        require ABSPATH . 'wp-settings.php';
    }
    if (QueuetyPool\Site::hasWordPress()) {
        QueuetyPool\CommandLine::afterLoad();
        require_once ABSPATH . 'wp-admin/includes/admin.php';
        QueuetyPool\CommandLine::readyWooCommerce();
    }
    $queuety_pool->sayHello();
} catch (Throwable $queuety_pool_error) {
    $queuety_pool->exitReporter->failBoot($queuety_pool_error);
}

$queuety_pool->serve();
