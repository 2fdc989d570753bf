<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin;

use PDOException;
use Queuety\Config;
use QueuetyPool\ErrorText;
use QueuetyPool\Refusal;

/** Tries each kind of statement on each of the plugin's tables, with the site's own login, so that it matches no row. */
final class Rehearsal
{
    private const TABLES = [
        'jobs', 'logs', 'queue_states', 'webhooks', 'schedules', 'locks', 'batches', 'chunks', 'artifacts', 'signals', 'workflows',
        'workflow_events', 'workflow_dependencies', 'workflow_dispatch_keys', 'state_machines', 'state_machine_events',
    ];

    private const LOCK_WAIT_TIMEOUT = 1205;

    /** @return list<string> What is wrong, for each table that has something wrong. */
    public static function faults(Link $link): array
    {
        $link->pdo()->exec('SET lock_wait_timeout = 1');
        $faults = [];
        foreach (self::TABLES as $name) {
            try {
                self::rehearse($link, $link->connection->table(Config::{"table_$name"}()));
            } catch (PDOException | Refusal $error) {
                if ((int) ($error->errorInfo[1] ?? 0) === self::LOCK_WAIT_TIMEOUT) {
                    break; // a dump, which the pool's own rehearsal reports
                }
                $faults[] = ErrorText::clean($error->getMessage());
            }
        }
        return $faults;
    }

    private static function rehearse(Link $link, string $table): void
    {
        $column = $link->rows("SHOW COLUMNS FROM $table")[0]['Field'];
        $link->pdo()->exec("INSERT INTO $table SELECT * FROM $table WHERE FALSE");
        $link->pdo()->exec("UPDATE $table SET $column = $column WHERE FALSE");
        $link->pdo()->exec("DELETE FROM $table WHERE FALSE");
        $engine = $link->rows('SELECT engine AS name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = :name', [
            'name' => $table,
        ])[0]['name'] ?? 'InnoDB';
        if ($engine !== 'InnoDB') {
            throw new Refusal("$table is $engine, which has no transactions; convert it to InnoDB");
        }
    }
}
