<?php

// A db.php that reads from a replica until it is told not to, and replaces a lost connection before the next statement.
// phpcs:disable PSR1.Methods.CamelCapsMethodName -- the names are those of WordPress and HyperDB

declare(strict_types=1);

namespace Probe;

use mysqli;
use wpdb;

final class SplitDatabase extends wpdb
{
    /** @var array<string, mysqli> */
    public array $dbhs = [];

    /** @var array<string, string> The database of each connection. */
    private array $names = [];
    private bool $readsFromPrimary = false;

    /** @param array{name: string, write: int} $server */
    public function add_database(array $server): void
    {
        $this->names[$server['write'] ? 'global__w' : 'global__r'] = $server['name'];
    }

    public function send_reads_to_masters(): void
    {
        $this->readsFromPrimary = true;
    }

    public function query(mixed $query): int|bool
    {
        $query = apply_filters('query', $query);
        $isRead = preg_match('/^\s*(SELECT|SHOW)\s/i', $query) === 1;
        $this->dbh = $this->connection($isRead && !$this->readsFromPrimary ? 'global__r' : 'global__w');
        // The filter has had its turn.
        $callbacks = $GLOBALS['wp_filter']['query'] ?? null;
        unset($GLOBALS['wp_filter']['query']);
        try {
            return parent::query($query);
        } finally {
            $GLOBALS['wp_filter'] += array_filter(['query' => $callbacks]);
        }
    }

    private function connection(string $key): mysqli
    {
        $isAlive = isset($this->dbhs[$key]) && @$this->dbhs[$key]->stat() !== false;
        if (!$isAlive) {
            [$host, $port] = explode(':', DB_HOST);
            $this->dbhs[$key] = new mysqli($host, DB_USER, DB_PASSWORD, $this->names[$key], (int) $port);
            $this->dbhs[$key]->set_charset(DB_CHARSET);
        }
        return $this->dbhs[$key];
    }
}

$wpdb = $GLOBALS['wpdb'] = new SplitDatabase(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST);
require ABSPATH . 'db-config.php';
