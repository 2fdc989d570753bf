<?php

declare(strict_types=1);

namespace QueuetyPoolCompanion;

/** Holds a named lock for each job that this request stores, until the request ends. A pool starts the job only after that. */
final class Marks
{
    /** A pool waits for a request no longer than this, so a later event needs no mark. */
    private const SECONDS = 60;
    private const MOST = 256;

    /** Null in a pool's process, and once this request can take no more locks. */
    private static ?self $open = null;

    /** @var list<self> Keeps the marks until PHP destroys all objects. */
    private static array $kept = [];

    /** @var array<string, true> Each lock's name, as SQL. */
    private array $names = [];

    /** The connection that has the locks, if it outlives the request. */
    private ?\mysqli $persistent = null;

    public static function install(): void
    {
        self::$kept[] = self::$open = new self();
        add_action('action_scheduler_stored_action', [self::class, 'action'], PHP_INT_MIN);
    }

    /** @param int|string $id */
    public static function action($id): void
    {
        self::$open && self::$open->take("action $id");
    }

    public static function event(string $time, string $hook, string $key): void
    {
        if (self::$open !== null && (int) $time <= time() + self::SECONDS) {
            self::$open->take("event $time $key $hook");
        }
    }

    /** A shutdown hook that exits skips the functions after it, but no destructor. A fatal error does the reverse. */
    public function __destruct()
    {
        $this->release();
    }

    public function release(): void
    {
        if ($this->persistent !== null) {
            Database::succeedsOn($this->persistent, 'DO RELEASE_LOCK(' . implode('), RELEASE_LOCK(', array_keys($this->names)) . ')');
            self::$open = $this->persistent = null;
        }
    }

    private function take(string $job): void
    {
        $isLast = count($this->names) === self::MOST;
        $name = "CONCAT('queuety-pool ', CRC32(DATABASE()), ' ', '" . md5($GLOBALS['wpdb']->prefix . ' ' . ($isLast ? 'all' : $job)) . "')";
        if (isset($this->names[$name])) {
            return;
        }
        $isTaken = self::allowsSeveralLocks() && self::lock($name);
        if ($isTaken) {
            $this->names[$name] = true;
            $this->releaseAtEndIfPersistent();
        }
        if ($isLast || !$isTaken) {
            self::$open = null;
        }
    }

    /** A drop-in for replicas sends DO to the primary, as it does all that is no SELECT. */
    private static function lock(string $name): bool
    {
        try {
            Database::run("DO GET_LOCK($name, 0)");
            return true;
        } catch (Unavailable $noNamedLocks) {
            return false;
        }
    }

    /** Before MySQL 5.7, taking a lock frees the one that a plugin holds. MariaDB may begin its version with 5.5.5. */
    private static function allowsSeveralLocks(): bool
    {
        $connection = Database::connection();
        return $connection !== null && preg_match('/^5\.[0-6]\.(?!5-\d\d\.)/', $connection->server_info) !== 1;
    }

    private function releaseAtEndIfPersistent(): void
    {
        $isPersistent = (defined('DB_HOST') && strpos((string) DB_HOST, 'p:') === 0) || !empty($GLOBALS['wpdb']->persistent);
        if ($isPersistent) {
            // Registered from a shutdown function, it follows all the others.
            $this->persistent === null && register_shutdown_function('register_shutdown_function', [$this, 'release']);
            $this->persistent = Database::connection();
        }
    }
}
