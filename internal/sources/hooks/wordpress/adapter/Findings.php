<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use ActionScheduler;
use ActionScheduler_StoreSchema;
use ActionScheduler_Versions;
use Queuety\Queuety;
use QueuetyPool\CronOption;
use QueuetyPool\Site;
use Throwable;

/** What the hello says of the site's sources of jobs. */
final class Findings
{
    private const SCHEMA_WITH_PRIORITIES = 7;
    private const SCHEMA_THAT_KEEPS_CLAIMS = 8;

    /** Plugins that run WP-Cron's events with a daemon of their own, by a class that each defines. */
    private const CRON_RUNNERS = ['HM\Cavalcade\Plugin\Job' => 'Cavalcade', 'Automattic\WP\Cron_Control\Events_Store' => 'Cron Control'];

    /** @return array<string, mixed>|null Go's wordpress.Findings. Null without WordPress. */
    public static function of(Site $site): ?array
    {
        if (!Site::hasWordPress()) {
            return null;
        }
        $wpdb = $GLOBALS['wpdb'];
        return [
            'database' => $site->database(),
            'tables' => [
                'prefix' => $wpdb->prefix,
                'network_prefix' => $wpdb->base_prefix,
                'blog' => get_current_blog_id(),
                // DB_CHARSET may be empty, and WordPress or the server may have chosen another.
                'charset' => $wpdb->get_var('SELECT @@character_set_results'),
            ],
            'object_cache' => ['is_persistent' => (bool) wp_using_ext_object_cache(), 'drop_in' => WP_CONTENT_DIR . '/object-cache.php'],
            'has_queuety' => self::hasQueuety(),
            'actions' => self::hasActionScheduler() ? self::ofActions() : null,
            'cron' => self::ofCron(),
        ];
    }

    public static function hasActionScheduler(): bool
    {
        return class_exists(ActionScheduler::class, false) && function_exists('as_schedule_single_action');
    }

    public static function connectsPersistently(): bool
    {
        $GLOBALS['wpdb']->query('DO 0'); // a drop-in may connect only now
        return mysqli_get_links_stats()['active_plinks'] > 0;
    }

    public static function keepsEventsElsewhere(): bool
    {
        return apply_filters('pre_get_ready_cron_jobs', null) !== null || CronOption::isKeptElsewhere();
    }

    /** Null if the next action is the one that its tables say. */
    public static function whyActionsAreHidden(): ?string
    {
        $store = ActionScheduler::store();
        $wpdb = $GLOBALS['wpdb'];
        $isHybrid = $store::class === 'ActionScheduler_HybridStore';
        $isFiltered = static fn (string $filter): bool => method_exists($store, 'get_claim_filter') && !empty($store->get_claim_filter($filter));
        return match (true) {
            !$isHybrid && $store::class !== 'ActionScheduler_DBStore' => 'its store is ' . explode("\0", $store::class)[0],
            self::schema() < self::SCHEMA_WITH_PRIORITIES => 'it is older than 3.6',
            $wpdb->actionscheduler_actions !== "{$wpdb->prefix}actionscheduler_actions" => "its table is $wpdb->actionscheduler_actions",
            $isHybrid && self::hasActionsInPosts() => 'some actions are still stored as posts',
            has_filter('action_scheduler_claim_actions_order_by') => 'a plugin changes the order of its claims',
            array_filter(['group', 'hooks', 'exclude-groups'], $isFiltered) !== [] => 'a plugin filters its claims',
            default => null,
        };
    }

    /** @return array<string, mixed> */
    private static function ofActions(): array
    {
        // The cleaner's two periods are ten runs of the queue, unless they are filtered.
        $period = 10 * absint(apply_filters('action_scheduler_queue_runner_time_limit', 30));
        return [
            'version' => (string) ActionScheduler_Versions::instance()->latest_version(),
            'blind' => self::whyActionsAreHidden(),
            'keeps_claims' => self::schema() >= self::SCHEMA_THAT_KEEPS_CLAIMS,
            'runners' => (int) ActionScheduler::runner()->get_allowed_concurrent_batches(),
            'frees_after_s' => (int) apply_filters('action_scheduler_timeout_period', $period),
            'fails_after_s' => (int) apply_filters('action_scheduler_failure_period', $period),
        ];
    }

    /** That of the copy which is loaded. The tables may have been made by a later one. */
    private static function schema(): int
    {
        return class_exists(ActionScheduler_StoreSchema::class) ? (fn (): int => $this->schema_version)->call(new ActionScheduler_StoreSchema()) : 0;
    }

    private static function hasActionsInPosts(): bool
    {
        $wpdb = $GLOBALS['wpdb'];
        return $wpdb->get_var("SELECT 1 FROM $wpdb->posts WHERE post_type = 'scheduled-action' AND post_status = 'pending' LIMIT 1") !== null;
    }

    /** @return array<string, mixed> */
    private static function ofCron(): array
    {
        $runners = array_filter(self::CRON_RUNNERS, class_exists(...), ARRAY_FILTER_USE_KEY);
        return [
            'other_runner' => implode(' and ', $runners),
            'blind' => self::keepsEventsElsewhere() ? 'a plugin keeps its events outside the cron option' : null,
            'was_corrupt' => CronOption::hasMetCorruption(),
            'lock_timeout_s' => (int) WP_CRON_LOCK_TIMEOUT,
            'visits_run_it' => !defined('DISABLE_WP_CRON') || !DISABLE_WP_CRON,
        ];
    }

    private static function hasQueuety(): bool
    {
        try {
            Queuety::connection();
            return true;
        } catch (Throwable) {
            return false;
        }
    }
}
