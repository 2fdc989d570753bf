<?php

declare(strict_types=1);

namespace QueuetyPool;

/** Keeps what one job leaves in the process from reaching the next. It notes the state to go back to when it is made. */
final class Cleanup
{
    private readonly int $bufferLevel;
    private readonly string $directory;
    private readonly string $timeZone;

    /** Null without WordPress. */
    private readonly ?UserSnapshot $user;

    private int $heapAfterLastRequest;

    public function __construct(private readonly Adapter $adapter, private readonly WordPressConnection $wordPressConnection)
    {
        $this->bufferLevel = ob_get_level();
        $this->directory = (string) getcwd();
        $this->timeZone = date_default_timezone_get();
        $this->user = Site::hasWordPress() ? new UserSnapshot() : null;
        $this->heapAfterLastRequest = memory_get_usage(true);
    }

    /** What was cached since the last request may be stale by now, as other processes have written meanwhile. */
    public function beforeRequest(): void
    {
        self::emptyObjectCache();
    }

    /** @return bool Whether the adapter's connections and that of WordPress are all alive. */
    public function afterRequest(): bool
    {
        $this->closeOutputBuffers();
        if (getcwd() !== $this->directory) {
            @chdir($this->directory);
        }
        date_default_timezone_set($this->timeZone);
        $connectionsAreAlive = $this->rollBack();
        if ($connectionsAreAlive) {
            // This may query. A process that has lost a connection is replaced anyway.
            $this->restoreBlogAndUser();
        }
        self::emptyObjectCache();
        $this->collectGarbage();
        return $connectionsAreAlive;
    }

    private function closeOutputBuffers(): void
    {
        while (ob_get_level() > $this->bufferLevel) {
            $closed = @ob_end_flush();
            if (!$closed) {
                return; // a buffer can be opened so that it cannot be removed
            }
        }
    }

    /** @return bool Whether the connections are alive. */
    private function rollBack(): bool
    {
        $adapterIsConnected = $this->adapter->rollBack();
        return $adapterIsConnected ? $this->wordPressConnection->rollBack() : false;
    }

    private function restoreBlogAndUser(): void
    {
        if ($this->user === null) {
            return;
        }
        if (is_multisite()) {
            while (ms_is_switched()) {
                restore_current_blog();
            }
        }
        $this->user->restore();
    }

    /** Empties this process's copy alone. What a persistent cache shares with other processes stays. */
    private static function emptyObjectCache(): void
    {
        if (!function_exists('wp_cache_flush_runtime')) {
            return;
        }
        $canFlushOwnCopy = !function_exists('wp_cache_supports') || wp_cache_supports('flush_runtime');
        if ($canFlushOwnCopy) {
            wp_cache_flush_runtime();
        } elseif (isset($GLOBALS['wp_object_cache']->cache)) {
            $GLOBALS['wp_object_cache']->cache = []; // where older drop-ins keep that copy
        }
    }

    /** Collecting is slow, so it is done only after a request that has grown the heap. */
    private function collectGarbage(): void
    {
        if (memory_get_usage(true) > $this->heapAfterLastRequest) {
            gc_collect_cycles();
            gc_mem_caches();
        }
        $this->heapAfterLastRequest = memory_get_usage(true);
    }
}
