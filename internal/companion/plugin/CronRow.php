<?php

declare(strict_types=1);

namespace QueuetyPoolCompanion;

/** The row of a site's cron option, while this request has its lock. */
final class CronRow
{
    /** @var array<string, self> By options table. */
    private static array $held = [];
    private static bool $hasOwnTransaction = false;

    /** @var array<int, true> The sites whose row this request has locked, if their cache outlasts it. */
    private static array $touched = [];

    public Events $events;
    private string $text;
    private string $table;

    public static function install(): void
    {
        add_action('shutdown', [self::class, 'letGo'], PHP_INT_MIN, 0);
        add_action('shutdown', [self::class, 'mendCaches'], PHP_INT_MAX, 0);
    }

    /** The row of the current site, if it is locked. */
    public static function held(): ?self
    {
        return self::$held[$GLOBALS['wpdb']->options] ?? null;
    }

    /**
     * Inside the caller's own transaction it begins none, and the lock lasts until that ends.
     *
     * @param \Closure(self): mixed $work
     * @return mixed What the work returns.
     * @throws Unavailable
     */
    public static function locked(\Closure $work)
    {
        if (self::held() !== null) {
            return $work(self::held());
        }
        $table = $GLOBALS['wpdb']->options;
        $isOurs = self::begin();
        try {
            $row = self::$held[$table] = new self($table);
            $result = $work($row);
            $row->cache();
            return $result;
        } finally {
            unset(self::$held[$table]);
            $isOurs && self::commit(); // even after a listener's exception, which without the companion undoes no write
        }
    }

    /**
     * Makes the changes from one copy to another in the row.
     *
     * @throws Unavailable
     */
    public function change(Events $read, Events $written): void
    {
        $changed = clone $this->events;
        foreach ($changed->apply($read, $written) as [$time, $hook, $key]) {
            Marks::event($time, $hook, $key);
        }
        $text = serialize($changed->value);
        if ($text !== $this->text) {
            Database::writeCron($this->table, $text);
            [$this->events, $this->text] = [$changed, $text];
        }
    }

    /** Has WordPress's cache agree with the row, so that the request's next look finds what is there. */
    public function cache(): void
    {
        if (wp_installing()) {
            return;
        }
        $options = wp_load_alloptions(true);
        if (!isset($options['cron'])) {
            wp_cache_set('cron', $this->text, 'options');
        } elseif ($options['cron'] !== $this->text) {
            wp_cache_set('alloptions', ['cron' => $this->text] + $options, 'options');
        }
    }

    /** A listener has ended the request under the lock. The writes of its shutdown hooks must not be rolled back. */
    public static function letGo(): void
    {
        self::$held = [];
        try {
            self::$hasOwnTransaction && self::commit();
        } catch (Unavailable $logged) {
            return;
        }
    }

    /**
     * A persistent cache keeps all autoloaded options as one entry, so a write to any of them can bring back older events.
     * So can a rollback, or a request that fills the cache. By the end of this request, those that overlapped its write have made theirs.
     */
    public static function mendCaches(): void
    {
        foreach (array_keys(self::$touched) as $site) {
            $isOther = $site !== get_current_blog_id();
            $isOther && switch_to_blog($site);
            try {
                $text = Database::readCron($GLOBALS['wpdb']->options);
                if ((wp_load_alloptions(true)['cron'] ?? $text) !== $text) {
                    wp_cache_delete('alloptions', 'options');
                }
            } catch (Unavailable $closedOrDeleted) {
                continue;
            } finally {
                $isOther && restore_current_blog();
            }
        }
    }

    private function __construct(string $table)
    {
        $this->table = $table;
        $this->text = Database::readCron($table, 'FOR UPDATE');
        $this->events = new Events(maybe_unserialize($this->text));
        if (!$this->events->hasKnownFormat()) {
            throw new Unavailable('the option is missing or corrupt, and WordPress starts it afresh');
        }
        if (wp_using_ext_object_cache()) {
            self::$touched[get_current_blog_id()] = true;
        }
    }

    /** @return bool Whether it has begun a transaction. */
    private static function begin(): bool
    {
        if (!Database::isMySql()) {
            throw new Unavailable('the database is not MySQL');
        }
        if (Database::isInTransaction()) {
            return false;
        }
        Database::run('START TRANSACTION');
        return self::$hasOwnTransaction = true;
    }

    private static function commit(): void
    {
        self::$hasOwnTransaction = false;
        try {
            Database::run('COMMIT');
        } catch (Unavailable $error) {
            wp_cache_delete('alloptions', 'options');
            throw new Unavailable($error->getMessage(), true);
        }
    }
}
