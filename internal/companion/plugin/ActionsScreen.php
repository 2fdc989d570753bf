<?php

declare(strict_types=1);

namespace QueuetyPoolCompanion;

/**
 * Keeps the pools' markers off Action Scheduler's screen, and with them its notice that the queue is full.
 * That screen has no hook for either, so its statements and its notice are changed, and only while it draws itself.
 */
final class ActionsScreen
{
    /** Go's package actions has the same. */
    private const MARKER = 'queuety_pool_is_running';

    /** The first is its own page, and the second WooCommerce's tab. */
    private const HOOKS = ['tools_page_action-scheduler', 'woocommerce_admin_status_content_action-scheduler'];

    private static bool $isPoolServing = false;

    public static function install(): void
    {
        foreach (self::HOOKS as $hook) {
            add_action($hook, [self::class, 'begin'], PHP_INT_MIN, 0);
            add_action($hook, [self::class, 'end'], PHP_INT_MAX, 0);
        }
    }

    public static function begin(): void
    {
        $runsActions = static fn (array $pool): bool => in_array('actions', $pool['sources'] ?? [], true);
        self::$isPoolServing = array_filter(Pools::serving(), $runsActions) !== [];
        add_filter('query', [self::class, 'withoutMarkers']);
        add_filter('ngettext_action-scheduler', [self::class, 'reword'], 10, 2);
        add_filter('ngettext_woocommerce', [self::class, 'reword'], 10, 2);
    }

    public static function end(): void
    {
        remove_filter('query', [self::class, 'withoutMarkers']);
        remove_filter('ngettext_action-scheduler', [self::class, 'reword']);
        remove_filter('ngettext_woocommerce', [self::class, 'reword']);
    }

    /** The count of claims stays as it is, so the screen never thinks that its own runner may start. */
    public static function withoutMarkers(string $query): string
    {
        $isNoMarker = "a.hook <> '" . self::MARKER . "'";
        $table = preg_quote($GLOBALS['wpdb']->prefix . 'actionscheduler_actions', '/');
        $list = "/^(SELECT (?:a\.action_id|count\(a\.action_id\)) FROM $table a\b.*? WHERE 1=1)/s";
        $counts = "/^(SELECT a\.status, count\(a\.status\)) (as 'count' FROM $table a GROUP BY a\.status)$/";
        $markers = "(SELECT COUNT(*) FROM {$GLOBALS['wpdb']->prefix}actionscheduler_actions m"
            . " WHERE m.hook = '" . self::MARKER . "' AND m.status = a.status)";
        return (string) preg_replace([$list, $counts], ["$1 AND $isNoMarker", "$1 - $markers $2"], $query);
    }

    /**
     * @param mixed $translation
     * @param mixed $single
     * @return mixed
     */
    public static function reword($translation, $single)
    {
        $isThatNotice = is_string($single) && strpos($single, 'Maximum simultaneous queues') === 0;
        $ours = 'queuety-pool runs the actions of this site. Site Health says whether any are late, failing or paused.';
        return $isThatNotice && self::$isPoolServing ? $ours : $translation;
    }
}
