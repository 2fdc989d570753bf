<?php

// A must-use plugin that gives the test site its handlers.

declare(strict_types=1);

require_once __DIR__ . '/../worker.php';

spl_autoload_register(static function (string $class): void {
    if ($class === 'Probe\Unloadable') {
        trigger_error('this class cannot be loaded', E_USER_ERROR);
    }
    if (str_starts_with($class, 'Probe\\')) {
        require_once __DIR__ . '/handlers.php';
    }
    if (str_starts_with($class, 'Soak\\')) {
        require_once __DIR__ . '/soak-handlers.php';
    }
});

add_action('init', static function (): void {
    if (is_file(getenv('LEDGER_DIR') . '/broken-site')) {
        throw new RuntimeException('this deploy is broken');
    }
    if (class_exists(Queuety\Queuety::class)) {
        foreach (['php' => 'Handler', 'nothing' => 'Nothing', 'limited' => 'Limited', 'listed' => 'Listed'] as $name => $class) {
            Queuety\Queuety::register($name, "Probe\\$class");
        }
    }
});
