<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use QueuetyPool\CronOption;

/**
 * WP-Cron's own lock. While it is fresh, neither a visit nor a call of wp-cron.php runs an event.
 *
 * Several pools hold it at once, so each also has a row among the options, with the time until which it does.
 * Those are read and written past the object cache. A pool is named by its key.
 */
final class CronLock
{
    /** Twice the longest time between two calls of hold(). Go's hooks.CronLockLife is the same. */
    private const SECONDS = 60;

    private const HOLDER = 'queuety_pool_cron_lock_';

    /** WordPress gives its own locks 22 decimals. */
    private const FORMAT = '%.6F';
    private const OF_A_POOL = '/\.\d{6}$/';

    private static int $heldAt = 0;

    /** For the process of an event, which may run many. */
    public static function holdUnlessFresh(string $pool): void
    {
        if (time() - self::$heldAt > self::SECONDS / 3) {
            self::hold($pool);
        }
    }

    /** It takes none where WordPress cannot read the events that the option has, whatever Go has read. */
    public static function hold(string $pool): void
    {
        $findsEvents = !empty(_get_cron_array()) || Findings::keepsEventsElsewhere();
        if ($findsEvents || CronOption::isEmpty()) {
            self::take($pool, (float) WP_CRON_LOCK_TIMEOUT);
            CronOption::mendCache();
        }
    }

    /** Needs only WordPress's core. A pool that has never taken the lock, as for a flush, would never free it. */
    public static function renew(string $pool, int $lockTimeout): void
    {
        global $wpdb;
        if ($wpdb->get_var($wpdb->prepare("SELECT 1 FROM $wpdb->options WHERE option_name = %s", self::HOLDER . $pool)) !== null) {
            self::take($pool, $lockTimeout);
        }
    }

    /** @param list<int> $sites Their ids. Outside a network there is only the one that is loaded. */
    public static function free(string $pool, array $sites): void
    {
        foreach ($sites as $site) {
            is_multisite() && switch_to_blog($site);
            self::freeOnCurrentSite($pool);
            is_multisite() && restore_current_blog();
        }
    }

    private static function take(string $pool, float $lockTimeout): void
    {
        global $wpdb;
        self::$heldAt = time();
        $note = "INSERT INTO $wpdb->options (option_name, option_value, autoload) VALUES (%s, %d, 'no')
            ON DUPLICATE KEY UPDATE option_value = VALUES(option_value)";
        $wpdb->query($wpdb->prepare($note, self::HOLDER . $pool, time() + self::SECONDS));
        // The lock is the time at which it was taken, and each site says for how long that counts.
        set_transient('doing_cron', sprintf(self::FORMAT, microtime(true) + self::SECONDS - $lockTimeout));
        self::countHolders();
    }

    /** Of pools that stop together, the last to delete its row finds no other. */
    private static function freeOnCurrentSite(string $pool): void
    {
        global $wpdb;
        OwedEvents::handOver(); // another holder may be one that has died
        $wpdb->delete($wpdb->options, ['option_name' => self::HOLDER . $pool]);
        if (self::countHolders() === 0 && preg_match(self::OF_A_POOL, self::read()) === 1) {
            delete_transient('doing_cron');
        }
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
