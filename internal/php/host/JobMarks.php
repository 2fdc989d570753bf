<?php

declare(strict_types=1);

namespace QueuetyPool;

use mysqli;
use mysqli_result;
use PDO;
use QueuetyPool\Loading\EarlyHook;
use Throwable;

/**
 * Tells every pool, by named locks, which actions and events this process has stored, so that they hold back those and no others.
 * A connection without the pool's own lock counts as a web request, which may have stored any. See Go's package holds.
 */
final class JobMarks
{
    /** Go's client.PoolLockName is the same. */
    private const POOL_LOCK = "CONCAT('queuety-pool connection ', CONNECTION_ID())";
    public const TAKE_POOL_LOCK = 'GET_LOCK(' . self::POOL_LOCK . ', 0)';

    private const STORES_ACTION = '/^\s*INSERT\s+INTO\s+`?\w*actionscheduler_actions\b/i';

    /** Each lock slows the connection's statements a little. Past this many, one mark stands for all of a site's jobs. */
    private const MOST = 256;

    /** No job is held for longer, so a later event needs no mark. */
    private const LONGEST_HOLD = 60;

    private static ?mysqli $connection = null;
    private static int $connectionId = 0;
    private static bool $hasPoolLock = false;

    /** @var array<string, string> The name of each mark's lock, in SQL. */
    private static array $marks = [];

    /** Must be called before WordPress loads, since plugins store jobs while it does. */
    public static function install(): void
    {
        EarlyHook::add('query', self::beforeStatement(...), PHP_INT_MIN);
        EarlyHook::add('action_scheduler_stored_action', self::markAction(...), PHP_INT_MIN);
        EarlyHook::add('pre_update_option', self::markEvents(...), PHP_INT_MAX, arguments: 3);
    }

    /**
     * Takes the locks that $wpdb's connection lacks.
     *
     * @return int The server's id of that, or zero.
     */
    public static function announce(): int
    {
        if (WordPressConnection::current() !== self::$connection) {
            self::$connection = WordPressConnection::current();
            self::$connectionId = (int) self::attempt('SELECT CONNECTION_ID()');
            self::attempt('DO ' . self::takeAll());
        }
        if (!self::$hasPoolLock) {
            self::$hasPoolLock = true;
            self::attempt('DO ' . self::TAKE_POOL_LOCK);
        }
        return self::$connectionId;
    }

    /** For a connection on which no action or event is stored, so that none waits for it. */
    public static function announceOther(PDO $connection): void
    {
        try {
            $connection->exec('DO ' . self::TAKE_POOL_LOCK);
        } catch (Throwable) {
            // As in attempt().
        }
    }

    public static function areAny(): bool
    {
        return self::$marks !== [];
    }

    /** SQL that takes all the locks, on a connection that has none. */
    public static function takeAll(): string
    {
        self::$hasPoolLock = true;
        $takeMarks = array_map(static fn (string $name): string => "GET_LOCK($name, 0)", array_values(self::$marks));
        return implode(', ', [...$takeMarks, self::TAKE_POOL_LOCK]);
    }

    /** Holds one more lock for as long as the marks. Its name must need no quoting. */
    public static function hold(string $name): void
    {
        self::$marks[$name] = "'$name'";
        self::attempt("DO GET_LOCK('$name', 0)");
    }

    public static function drop(string $name): void
    {
        if (isset(self::$marks[$name])) {
            unset(self::$marks[$name]);
            self::attempt("DO RELEASE_LOCK('$name')");
        }
    }

    /** For a process that outlasts its work. */
    public static function release(): void
    {
        if (self::areAny()) {
            self::attempt('DO ' . implode(', ', array_map(static fn (string $name): string => "RELEASE_LOCK($name)", self::$marks)));
            self::$marks = [];
        }
    }

    /** An action has no id until it is stored, so meanwhile the connection passes for a request's. */
    private static function beforeStatement(mixed $statement): mixed
    {
        self::announce();
        if (count(self::$marks) <= self::MOST && is_string($statement) && preg_match(self::STORES_ACTION, $statement) === 1) {
            self::$hasPoolLock = false;
            self::attempt('DO RELEASE_LOCK(' . self::POOL_LOCK . ')');
        }
        return $statement;
    }

    private static function markAction(mixed $id): void
    {
        self::mark("action $id");
        self::announce();
    }

    private static function markEvents(mixed $value, mixed $option, mixed $before): mixed
    {
        $added = $option === 'cron' && is_array($value) ? CronEvents::onlyIn($value, is_array($before) ? $before : []) : [];
        foreach ($added as $id => $entry) {
            if ($entry['time'] <= time() + self::LONGEST_HOLD) {
                self::mark("event $id");
            }
        }
        return $value;
    }

    private static function mark(string $job): void
    {
        $mark = $GLOBALS['wpdb']->prefix . ' ' . (count(self::$marks) < self::MOST ? $job : 'all');
        if (!isset(self::$marks[$mark])) {
            self::$marks[$mark] = "CONCAT('queuety-pool ', CRC32(DATABASE()), ' " . md5($mark) . "')";
            self::attempt('DO GET_LOCK(' . self::$marks[$mark] . ', 0)');
        }
    }

    /** It goes past $wpdb, whose last result the site may still need. */
    private static function attempt(string $statement): mixed
    {
        try {
            $result = @self::$connection?->query($statement);
            return $result instanceof mysqli_result ? $result->fetch_column() : null;
        } catch (Throwable) {
            return null; // some clusters have no named locks, and a connection that is lost shows at its next use
        }
    }
}
