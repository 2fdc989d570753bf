<?php

declare(strict_types=1);

namespace QueuetyPool;

use mysqli;
use QueuetyPool\Plugin\Link;
use Throwable;

/**
 * Has the runner's two connections hold named locks, by which any pool finds them in the server.
 * That is how the statements of a killed job are ended; see Mark in the store.
 */
final class Marks
{
    private ?string $mark = null;

    /** The connection of WordPress that has the mark. It makes another when it has lost one. */
    private ?mysqli $marked = null;

    public function __construct(private readonly Link $link)
    {
        $link->onReconnect = $this->markPlugin(...);
    }

    /** Costs no statement while the mark and the connections stay the same, as they do in a worker. */
    public function hold(?string $mark): void
    {
        $wordPress = $GLOBALS['wpdb']->dbh ?? null;
        $wordPress = $wordPress instanceof mysqli ? $wordPress : null;
        if ($mark === null || ($mark === $this->mark && $wordPress === $this->marked)) {
            return;
        }
        [$former, $this->mark, $this->marked] = [$this->mark, $mark, $wordPress];
        $this->markPlugin($former);
        self::tolerate(fn (): mixed => @$wordPress?->query($this->statement('wpdb', $former)));
    }

    private function markPlugin(?string $former = null): void
    {
        if ($this->mark !== null) {
            self::tolerate(fn (): mixed => $this->link->pdo()->exec($this->statement('plugin', $former)));
        }
    }

    /** A mark is words and digits, which Go has made. */
    private function statement(string $connection, ?string $former): string
    {
        $release = $former === null ? '' : "RELEASE_LOCK('$former $connection'), ";
        return "DO {$release}GET_LOCK('$this->mark $connection', 0)";
    }

    /** Some clusters have no named locks, and a job is better run unmarked than not at all. */
    private static function tolerate(callable $statement): void
    {
        try {
            $statement();
        } catch (Throwable) {
            // A connection that is lost shows at its next use.
        }
    }
}
