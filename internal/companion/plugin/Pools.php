<?php

declare(strict_types=1);

namespace QueuetyPoolCompanion;

/** Reads what the pools have said of themselves: the bulletins of Go's package operator. It judges nothing but their silence. */
final class Pools
{
    /** @return list<array<string, mixed>> The bulletin of each pool that serves this site, with its "machine" and "state". */
    public static function serving(): array
    {
        $pools = [];
        foreach (self::rows() as [$machine, $text, $silentSeconds]) {
            $reading = json_decode($text, true);
            $pool = $reading['bulletin'] ?? [];
            $isAlive = !in_array($reading['state'] ?? '', ['stopped', 'draining'], true) && $silentSeconds <= ($pool['silent_after_s'] ?? 0);
            if ($isAlive && !empty($pool['lasts']) && self::hasThisSite($pool)) {
                $pools[$machine] = ['machine' => $machine, 'state' => $reading['state']] + $pool;
            }
        }
        return array_values($pools);
    }

    /**
     * @param list<array<string, mixed>> $pools
     * @return array<string, string> The command that shows more of each thing that needs attention on this site, by its text.
     */
    public static function concerns(array $pools): array
    {
        $concerns = [];
        foreach ($pools as $pool) {
            // Two pools word the same matter with the figures of different moments, so the first to have any speaks for all.
            foreach ($concerns === [] ? $pool['concerns'] ?? [] : [] as $concern) {
                if (in_array($concern['site'] ?? 0, [0, get_current_blog_id()], true)) {
                    $concerns[$concern['text']] = $concern['command'];
                }
            }
        }
        return $concerns;
    }

    /** @return list<string> What is paused of this site's actions and events. */
    public static function pauses(): array
    {
        $wpdb = $GLOBALS['wpdb'];
        $table = $wpdb->base_prefix . 'queuety_pool_hook_pauses';
        $select = "SELECT IF(source = 'cron', 'events', source), name FROM `$table` WHERE blog = " . get_current_blog_id() . ' ORDER BY 1, 2';
        $word = static fn (array $pause): string => $pause[1] === '*' ? "all $pause[0]" : "the $pause[0] of $pause[1]";
        return self::hasTable($table) ? array_map($word, $wpdb->get_results($select, ARRAY_N)) : [];
    }

    private static function hasTable(string $name): bool
    {
        $wpdb = $GLOBALS['wpdb'];
        return $wpdb->get_var($wpdb->prepare('SHOW TABLES LIKE %s', $wpdb->esc_like($name))) !== null;
    }

    /** @param array<string, mixed> $pool */
    private static function hasThisSite(array $pool): bool
    {
        $hasIt = static fn (array $range): bool => $range[0] <= get_current_blog_id() && get_current_blog_id() <= $range[1];
        return !is_multisite() || array_filter($pool['sites'] ?? [], $hasIt) !== [];
    }

    /** @return list<array{string, string, string}> A network's pools report to its main site, and one that has Queuety to that plugin's database. */
    private static function rows(): array
    {
        $wpdb = $GLOBALS['wpdb'];
        $select = static fn (string $table): string => "SELECT machine, reading, TIMESTAMPDIFF(SECOND, written_at, UTC_TIMESTAMP())
            FROM `$table` WHERE written_at > UTC_TIMESTAMP() - INTERVAL 1 HOUR";
        $ending = (defined('QUEUETY_TABLE_PREFIX') ? QUEUETY_TABLE_PREFIX : 'queuety_');
        $ending = ($ending === '' ? '' : rtrim($ending, '_') . '_') . 'pool_machines';
        $rows = [];
        foreach (array_unique([$wpdb->prefix, $wpdb->base_prefix]) as $prefix) {
            if (self::hasTable($prefix . $ending)) {
                $rows = array_merge($rows, $wpdb->get_results($select($prefix . $ending), ARRAY_N));
            }
        }
        try {
            $queuety = \Queuety\Queuety::connection();
            return array_merge($rows, $queuety->pdo()->query($select($queuety->table($ending)))->fetchAll(\PDO::FETCH_NUM));
        } catch (\Throwable $noPluginOrNoTable) {
            return $rows;
        }
    }
}
