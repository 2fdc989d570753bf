<?php

// A bootstrap file for testing the runner with real PHP and no plugin. It defines the class that
// would talk to the plugin, and runs the "eval" of each payload in its place.

declare(strict_types=1);

namespace Queuety {
    final class Queuety
    {
        public static function connection(): void
        {
        }
    }
}

namespace QueuetyPool {
    define('QUEUETY_WORKER_MAX_JOBS', 3);
    chdir(getenv('LEDGER_DIR'));
    is_file('broken-site') && exit(0);

    class Plugin
    {
        public function report(): array
        {
            $tables = ['pool_prefix' => 'wp_queuety_pool_'];
            foreach (['jobs', 'logs', 'queue_states', 'workflows', 'webhooks', 'batches', 'schedules', 'state_machines'] as $name) {
                $tables[$name] = "wp_queuety_$name";
            }
            return ['tables' => $tables, 'database' => Address::describe(...json_decode(getenv('STANDIN_DATABASE')))];
        }

        public function handle(array $request): array
        {
            if ($request['op'] === 'run') {
                eval(json_decode($request['job']['payload'], true)['eval'] ?? '');
                return ['result' => ['outcome' => 'completed', 'logs' => [['event' => 'completed']]]];
            }
            return $request['op'] === 'fail' ? ['error' => 'there is no plugin'] : ['class' => (object) []];
        }
    }
}

namespace QueuetyPool\Plugin {
    final class Plugin extends \QueuetyPool\Plugin
    {
    }
}
