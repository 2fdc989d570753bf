<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use Closure;
use QueuetyPool\CronBarrier;
use QueuetyPool\CronOption;
use QueuetyPool\FailedStatement;

/**
 * WP-Cron's own lock. While it is fresh, neither a visit nor a call of wp-cron.php runs an event. The CronBarrier goes with it.
 *
 * Several pools hold it at once, so each also has a row among the options, with the time until which it does.
 * Those are read and written past the object cache. A pool is named by its key.
 */
final class CronLock
{
    /** Three times the time between two calls of keep(). Go's wordpress.CronLockLife is the same. */
    private const SECONDS = 60;

    private const HOLDER = 'queuety_pool_cron_lock_';

    /** WordPress gives its own locks 22 decimals. */
    private const FORMAT = '%.6F';
    private const OF_A_POOL = '/\.\d{6}$/';

    /** How long a runner gets to take the event that it is at, once it has been told to stop. One for a click is yet to boot. */
    private const STOPS_WITHIN = 3;
    private const BOOTS_WITHIN = 5;

    /** A lock with this many decimals stands for a runner that has been told to stop. */
    private const STOP_FORMAT = '%.12F';
    private const OF_A_STOP = '/\.\d{12}$/';

    /** For how long after the barrier was down a request may still call wp-cron.php for that. */
    private const BREACH_LASTS = 30;

    private static int $heldAt = 0;

    /** Until when this process has raised the barrier, and when it last found it down before then. */
    private static int $barredUntil = 0;
    private static int $breachedAt = 0;

    /** Whether the option had an event at time 1, which is how "Run now" hands one to wp-cron.php. */
    private bool $clickWaits = false;

    /** For how long a lock counts, which is the time at which it was taken. */
    private readonly int $timeout;

    /** @param int|null $timeout For a process that has stopped before the plugins, which may define it. */
    public function __construct(?int $timeout)
    {
        $this->timeout = $timeout ?? (defined('WP_CRON_LOCK_TIMEOUT') ? (int) WP_CRON_LOCK_TIMEOUT : MINUTE_IN_SECONDS);
    }

    public static function ofLoadedSite(): self
    {
        return new self(null);
    }

    /** Whether wp-cron.php or the like has it now. WordPress too ignores a lock that lies far ahead. */
    public function isOtherRunners(): bool
    {
        $lock = self::read();
        $age = microtime(true) - (float) $lock;
        return preg_match(self::OF_A_POOL, $lock) !== 1 && $age < $this->timeout && $age > -10 * MINUTE_IN_SECONDS;
    }

    /** For an event that is about to be taken. The barrier may have gone as well, as wp_unschedule_hook() drops it. */
    public function renewIfGone(string $pool): void
    {
        if (self::read() === '') {
            $this->renew($pool);
        }
    }

    /** For the process of an event, which may run many. */
    public function holdUnlessFresh(string $pool): void
    {
        if (time() - self::$heldAt > self::SECONDS / 3) {
            $this->hold($pool, withBarrier: true);
        }
    }

    /** @return bool False, and it takes none, where WordPress cannot read the events that the option has, whatever Go has read. */
    public function hold(string $pool, bool $withBarrier): bool
    {
        $isElsewhere = Findings::keepsEventsElsewhere();
        $mayHold = $isElsewhere || !empty(_get_cron_array()) || CronOption::isEmpty();
        $mayHold && $this->keep($pool, $withBarrier && !$isElsewhere);
        return $mayHold;
    }

    /**
     * This and what follows need only WordPress's core.
     *
     * @return bool False if another runner has it.
     */
    public function keep(string $pool, bool $withBarrier): bool
    {
        if ($withBarrier) {
            try {
                $this->mendOption($this->raiseBarrier(...));
            } catch (FailedStatement) {
                // A job's transaction may have the row. The lock alone will do meanwhile.
            }
        }
        if (!$this->isOtherRunners()) {
            $this->take($pool);
            return true;
        }
        // That runner has either slipped past the barrier, or has met it and left without freeing its lock.
        if (time() - self::$breachedAt < self::BREACH_LASTS && !$this->awaitsRunnerOfClick()) {
            $this->stopOtherRunner();
        }
        return false;
    }

    /** A pool that has never taken the lock, as for a flush, would never free it. */
    public function renew(string $pool): void
    {
        if (self::findHolder($pool) !== null) {
            $this->keep($pool, withBarrier: false);
        }
    }

    /** Of pools that stop together, the last to delete its row finds no other. */
    public function free(string $pool): void
    {
        global $wpdb;
        OwedEvents::handOver(); // another holder may be one that has died
        $wpdb->delete($wpdb->options, ['option_name' => self::HOLDER . $pool]);
        if (self::countHolders() > 0) {
            return;
        }
        try {
            $this->mendOption(static fn (): CronBarrier => new CronBarrier());
        } finally {
            preg_match(self::OF_A_POOL, self::read()) === 1 && delete_transient('doing_cron');
        }
    }

    /** @param (Closure(array<mixed>): CronBarrier)|null $barrierFor See CronOption::tend(). */
    public function mendOption(?Closure $barrierFor = null): void
    {
        $hadEventsAgain = CronOption::tend($barrierFor ?? CronBarrier::of(...));
        if ($hadEventsAgain && $this->isOtherRunners()) {
            $this->stopOtherRunner(); // it may have read them
        }
        CronOption::mendCache();
    }

    /** wp-cron.php ends after its current event if the lock is no longer its own. */
    private function stopOtherRunner(): void
    {
        if (preg_match(self::OF_A_STOP, self::read()) !== 1) {
            set_transient('doing_cron', sprintf(self::STOP_FORMAT, microtime(true) + self::STOPS_WITHIN - $this->timeout));
        }
    }

    private function awaitsRunnerOfClick(): bool
    {
        return $this->clickWaits && $this->isOtherRunners() && microtime(true) - (float) self::read() < self::BOOTS_WITHIN;
    }

    /**
     * A runner that meets the barrier leaves without freeing its lock, so that of a click gets to read the option first.
     *
     * @param array<mixed> $row
     */
    private function raiseBarrier(array $row): CronBarrier
    {
        [$found, $this->clickWaits] = [CronBarrier::of($row), !empty($row[1])];
        if (!$found->isUp() && self::$barredUntil > time()) {
            self::$breachedAt = time();
        }
        if (!$found->isUp() && $this->awaitsRunnerOfClick()) {
            return $found;
        }
        $isFresh = $found->end - time() > self::SECONDS * 3 / 4;
        return new CronBarrier(self::$barredUntil = $isFresh ? $found->end : time() + self::SECONDS);
    }

    private function take(string $pool): void
    {
        self::$heldAt = time();
        self::noteHolder($pool, until: time() + self::SECONDS);
        set_transient('doing_cron', sprintf(self::FORMAT, microtime(true) + self::SECONDS - $this->timeout));
        self::countHolders();
    }

    /** @return string|null The id of the pool's row. */
    private static function findHolder(string $pool): ?string
    {
        global $wpdb;
        return $wpdb->get_var($wpdb->prepare("SELECT option_id FROM $wpdb->options WHERE option_name = %s", self::HOLDER . $pool));
    }

    /** A row is changed by its id. A lock on its name would take in the gap where the journal grows, and deadlock with that. */
    private static function noteHolder(string $pool, int $until): void
    {
        global $wpdb;
        $id = self::findHolder($pool);
        if ($id !== null) {
            $wpdb->query($wpdb->prepare("UPDATE $wpdb->options SET option_value = %d WHERE option_id = %d", $until, $id));
            return;
        }
        $insert = "INSERT INTO $wpdb->options (option_name, option_value, autoload) VALUES (%s, %d, 'no')
            ON DUPLICATE KEY UPDATE option_value = VALUES(option_value)";
        $wpdb->query($wpdb->prepare($insert, self::HOLDER . $pool, $until));
    }

    /** It deletes the rows of pools that have died. */
    private static function countHolders(): int
    {
        global $wpdb;
        $select = "SELECT option_name, option_value FROM $wpdb->options WHERE option_name LIKE %s";
        $holders = $wpdb->get_results($wpdb->prepare($select, $wpdb->esc_like(self::HOLDER) . '%'), ARRAY_A);
        $lapsed = array_filter($holders, static fn (array $row): bool => (int) $row['option_value'] < time());
        foreach ($lapsed as $row) {
            $wpdb->delete($wpdb->options, $row);
        }
        return count($holders) - count($lapsed);
    }

    /** The lock as it is now, and not as this process may have cached it. */
    private static function read(): string
    {
        global $wpdb;
        if (wp_using_ext_object_cache()) {
            return (string) wp_cache_get('doing_cron', 'transient', true);
        }
        return (string) $wpdb->get_var("SELECT option_value FROM $wpdb->options WHERE option_name = '_transient_doing_cron'");
    }
}
