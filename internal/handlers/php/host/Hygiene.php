<?php

declare(strict_types=1);

namespace QueuetyPool;

use mysqli;
use Queuety\Cache\MemoryCache;
use Queuety\Queuety;
use QueuetyPool\Plugin\Link;
use QueuetyPool\Plugin\LockNotingCache;
use Throwable;

/** Keeps what one job leaves in a resident process from reaching the next. */
final class Hygiene
{
    private readonly int $freshHeap;
    private readonly int $bufferLevel;
    private readonly string $directory;
    private readonly string $timeZone;
    private readonly ?Identity $identity;

    /** What the last job left. Garbage is collected only after a job that has grown the heap past it, since that is slow. */
    private int $lastHeap;

    public function __construct(private readonly Link $link)
    {
        $this->bufferLevel = ob_get_level();
        $this->directory = (string) getcwd();
        $this->timeZone = date_default_timezone_get();
        $this->identity = Site::hasWordPress() ? new Identity() : null;
        $this->freshHeap = $this->lastHeap = memory_get_usage(true);
    }

    /** Returns the kilobytes by which earlier jobs have grown the heap. */
    public function before(int $workflowId): int
    {
        // Caches are emptied here as well as after, since other processes have written meanwhile.
        $this->forgetObjects();
        $cache = LockNotingCache::unwrap(Queuety::cache());
        if ($cache instanceof MemoryCache) {
            $cache->flush();
        } elseif ($workflowId !== 0) {
            $cache->delete("queuety:wf_state:$workflowId");
            $cache->delete("queuety:wf_status:$workflowId");
        }
        memory_reset_peak_usage();
        return max(0, memory_get_usage(true) - $this->freshHeap) >> 10;
    }

    /** Returns whether both of the runner's connections are alive. */
    public function after(): bool
    {
        while (ob_get_level() > $this->bufferLevel && @ob_end_flush()) {
            continue;
        }
        if (getcwd() !== $this->directory) {
            @chdir($this->directory);
        }
        date_default_timezone_set($this->timeZone);
        $alive = $this->link->rollBack() && $this->rollBackWordPress();
        if ($alive && $this->identity !== null) {
            while (is_multisite() && ms_is_switched()) {
                restore_current_blog();
            }
            $this->identity->restore();
        }
        $this->forgetObjects();
        if (memory_get_usage(true) > $this->lastHeap) {
            gc_collect_cycles();
            gc_mem_caches();
        }
        $this->lastHeap = memory_get_usage(true);
        return $alive;
    }

    private function rollBackWordPress(): bool
    {
        $wpdb = $GLOBALS['wpdb'] ?? null;
        if ($wpdb === null || !$wpdb->dbh instanceof mysqli) {
            return true;
        }
        $wpdb->queries = [];
        try {
            // Past $wpdb, which would spend seconds reconnecting and then die.
            return @$wpdb->dbh->rollback() && @$wpdb->dbh->autocommit(true);
        } catch (Throwable) {
            return false;
        }
    }

    private function forgetObjects(): void
    {
        if (!function_exists('wp_cache_flush_runtime')) {
            return;
        }
        if (!function_exists('wp_cache_supports') || wp_cache_supports('flush_runtime')) {
            wp_cache_flush_runtime();
        } elseif (isset($GLOBALS['wp_object_cache']->cache)) {
            $GLOBALS['wp_object_cache']->cache = []; // where older drop-ins keep their local copy
        }
    }
}
