<?php

declare(strict_types=1);

namespace QueuetyPoolCompanion;

/**
 * Tells each web server's OPcache of the updates that the command line has installed, which it cannot see by itself.
 *
 * The updater notes each folder in a PHP file that returns its own list. A request compares that file on disk with OPcache's
 * compiled copy, which thus records what that OPcache has been told, however many processes share it.
 */
final class Updates
{
    private const FILE = WP_CONTENT_DIR . '/queuety-pool-updates.php';
    private const HEAD = "<?php\n\n// The queuety-pool companion lists updated code here, for the web server's OPcache.\n\nreturn '\n";
    private const CORE = 'core';

    /** With a date that never changes, OPcache neither refuses the file as too new nor compiles it again by itself. */
    private const DATE = 1000000000;

    /** @var list<string> The places that this process has updated: CORE, or a path, which may be relative to the content folder. */
    private static array $noted = [];

    public static function install(): void
    {
        if (PHP_SAPI === 'cli') {
            add_action('upgrader_process_complete', [self::class, 'noteUpdate'], PHP_INT_MIN, 2);
            add_action('automatic_updates_complete', [self::class, 'noteRollbacks'], PHP_INT_MIN);
        } elseif (self::mayUseOpcache() && is_file(self::FILE)) {
            self::catchUp();
        }
    }

    /**
     * @param mixed $upgrader
     * @param mixed $update
     */
    public static function noteUpdate($upgrader, $update = []): void
    {
        $relative = static fn (string $path): string => strpos($path, WP_CONTENT_DIR . '/') === 0 ? substr($path, strlen(WP_CONTENT_DIR) + 1) : $path;
        $result = (array) ($upgrader->result ?? []);
        $places = array_map($relative, self::placesOf((array) $update, (string) ($result['destination_name'] ?? '')));
        self::$noted = array_values(array_unique([...self::$noted, ...$places]));
        self::note($places);
    }

    /**
     * The automatic updater puts the old version back if the new one breaks the site, which it learns by having the web server run it.
     *
     * @param mixed $results Lists of objects, by the type of update.
     */
    public static function noteRollbacks($results): void
    {
        foreach ((array) $results as $ofType) {
            if (array_filter(array_column((array) $ofType, 'result'), 'is_wp_error') !== []) {
                self::note(self::$noted);
                return;
            }
        }
    }

    /**
     * @param array<string, mixed> $update
     * @param string $folder Where the last package went, which is all that says so of an uploaded one.
     * @return list<string>
     */
    private static function placesOf(array $update, string $folder): array
    {
        $type = $update['type'] ?? '';
        $names = array_values(array_filter((array) ($update["{$type}s"] ?? $update[$type] ?? $folder), 'is_string'));
        switch ($type) {
            case 'plugin':
                return array_map(static fn (string $plugin): string => WP_PLUGIN_DIR . '/' . explode('/', $plugin)[0], $names);
            case 'theme':
                return array_map(static fn (string $theme): string => get_theme_root($theme) . "/$theme", $names);
            case 'translation':
                return [WP_LANG_DIR];
            case 'core':
                return [self::CORE, WP_LANG_DIR];
            default:
                return [WP_PLUGIN_DIR, get_theme_root()];
        }
    }

    /** @param list<string> $places */
    private static function note(array $places): void
    {
        $turn = @fopen(__FILE__, 'r'); // two updaters must not drop each other's lines
        $turn && flock($turn, LOCK_EX);
        $times = array_fill_keys($places, sprintf('%.6F', microtime(true))) + self::parse(@file_get_contents(self::FILE));
        $text = self::HEAD;
        foreach ($times as $place => $time) {
            $text .= "$time " . str_replace('%2F', '/', rawurlencode((string) $place)) . "\n";
        }
        $draft = self::FILE . '.' . uniqid() . '.php';
        $isNoted = @file_put_contents($draft, "$text';\n") && @chmod($draft, 0644) && @touch($draft, self::DATE) && @rename($draft, self::FILE);
        if (!$isNoted) {
            error_log('queuety-pool companion: the web server may keep the old code, since ' . self::FILE . ' cannot be written');
            @unlink($draft);
        }
        $turn && fclose($turn);
    }

    /**
     * @param mixed $text The file, or what it returns.
     * @return array<string, string> When each place was last updated.
     */
    private static function parse($text): array
    {
        preg_match_all('/^([\d.]+) (\S+)$/m', is_string($text) ? $text : '', $lines);
        return array_combine(array_map('rawurldecode', $lines[2]), $lines[1]);
    }

    private static function mayUseOpcache(): bool
    {
        $allowed = (string) ini_get('opcache.restrict_api');
        $isAllowed = $allowed === '' || strpos((string) ($_SERVER['SCRIPT_FILENAME'] ?? ''), $allowed) === 0;
        $hasFunctions = function_exists('opcache_invalidate') && function_exists('opcache_is_script_cached');
        return $isAllowed && $hasFunctions && filter_var(ini_get('opcache.enable'), FILTER_VALIDATE_BOOLEAN);
    }

    private static function catchUp(): void
    {
        $hasRecord = @opcache_is_script_cached(self::FILE);
        $told = self::compiled();
        $listed = self::parse(@file_get_contents(self::FILE));
        $news = $hasRecord ? array_diff_assoc($listed, $told) : self::sinceOpcacheBegan($listed);
        $canKeepRecord = $hasRecord || @opcache_is_script_cached(self::FILE);
        if (!$canKeepRecord) {
            self::resetFullOpcache($news);
            return;
        }
        // The record is renewed last, so that no request in between runs old code. By then it may list another update.
        while ($news !== []) {
            array_map([self::class, 'invalidate'], array_keys($news));
            $told = $news + $told;
            $news = @opcache_invalidate(self::FILE, true) ? array_diff_assoc(self::compiled(), $told) : [];
        }
    }

    /** @return array<string, string> */
    private static function compiled(): array
    {
        try {
            return self::parse(@include self::FILE);
        } catch (\ParseError $damaged) {
            return [];
        }
    }

    /** @return array<string, mixed> Empty if the host has disabled the function. */
    private static function status(): array
    {
        return function_exists('opcache_get_status') ? (@opcache_get_status(false) ?: []) : [];
    }

    /**
     * @param array<string, string> $times
     * @return array<string, string> Those that OPcache may have older code than. Its files on disk outlast a restart.
     */
    private static function sinceOpcacheBegan(array $times): array
    {
        $statistics = ini_get('opcache.file_cache') ? [] : self::status()['opcache_statistics'] ?? [];
        $began = max($statistics['start_time'] ?? 0, $statistics['last_restart_time'] ?? 0);
        return array_filter($times, static fn (string $time): bool => (float) $time >= $began);
    }

    /**
     * An OPcache that has no room for the record remembers only when it was emptied.
     *
     * @param array<string, string> $news
     */
    private static function resetFullOpcache(array $news): void
    {
        $wouldBeRemembered = $news !== [] && (float) max($news) < time() && !ini_get('opcache.file_cache');
        if ($wouldBeRemembered && !empty(self::status()['cache_full']) && function_exists('opcache_reset')) {
            array_map([self::class, 'invalidate'], array_keys($news)); // the reset comes too late for this request
            @opcache_reset();
        }
    }

    /** @param int|string $place */
    private static function invalidate($place): void
    {
        $paths = $place === self::CORE
            ? [ABSPATH . 'wp-admin', ABSPATH . WPINC, ...(glob(ABSPATH . '*.php') ?: [])]
            : [path_join(WP_CONTENT_DIR, (string) $place)];
        array_map([self::class, 'invalidatePath'], $paths);
    }

    /** It follows no link below the path, since no package has one. */
    private static function invalidatePath(string $path): void
    {
        if (substr($path, -4) === '.php') {
            @opcache_invalidate($path, true);
        }
        foreach (@is_dir($path) ? array_diff(@scandir($path) ?: [], ['.', '..']) : [] as $name) {
            @is_link("$path/$name") || self::invalidatePath("$path/$name");
        }
    }
}
