<?php

declare(strict_types=1);

namespace QueuetyPool;

use QueuetyPool\Loading\ActiveExtensions;

/** What Go watches, to learn that the site is no longer the one that this process has loaded. */
final class SiteFiles
{
    private const DROP_INS = ['advanced-cache.php', 'db.php', 'object-cache.php', 'sunrise.php'];
    private const MOST_OF_CONFIG = 16;

    /**
     * Links on the way to these are kept, so that moving one counts as a change. Some may not exist yet.
     *
     * @return list<string> The few files of which a deploy or an update changes one.
     */
    public static function entryFiles(Site $site): array
    {
        $files = [$site->unresolvedEntry()];
        if (!Site::hasWordPress()) {
            return $files;
        }
        $isConfig = static fn (string $file): bool => basename($file) === 'wp-config.php';
        $inPlugins = static fn (mixed $plugin): string => WP_PLUGIN_DIR . "/$plugin";
        $networkPlugins = is_multisite() ? array_keys((array) get_site_option('active_sitewide_plugins', [])) : [];
        return array_values(array_unique([
            ...$files,
            ABSPATH . WPINC . '/version.php',
            ABSPATH . '.maintenance',
            ABSPATH . '.user.ini',
            ...array_filter(get_included_files(), $isConfig),
            ...array_map(static fn (string $name): string => WP_CONTENT_DIR . "/$name", self::DROP_INS),
            WPMU_PLUGIN_DIR,
            ...wp_get_mu_plugins(),
            ...array_map($inPlugins, [...array_values((array) get_option('active_plugins', [])), ...$networkPlugins]),
            get_template_directory() . '/functions.php',
            get_stylesheet_directory() . '/functions.php',
        ]));
    }

    /** @return list<string> All the files that have been loaded, but for the host's own. */
    public static function loaded(): array
    {
        return array_values(array_filter(get_included_files(), static fn (string $file): bool => dirname($file) !== dirname(__FILE__)));
    }

    /** @return list<string> The first files of a boot that are neither WordPress's nor a library's, and so may hold the login. */
    public static function ofConfig(): array
    {
        $isOwn = static fn (string $file): bool => preg_match('#/(vendor|wp-includes)/|/wp-settings\.php$#', $file) !== 1;
        return array_slice(array_values(array_filter(self::loaded(), $isOwn)), 0, self::MOST_OF_CONFIG);
    }

    /** @return array<string, mixed>|null Go's php.Activation. */
    public static function activation(): ?array
    {
        if (!Site::hasWordPress() || !defined('DB_NAME')) {
            return null;
        }
        $wpdb = $GLOBALS['wpdb'];
        $ofNetwork = is_multisite() ? ['network_options' => $wpdb->sitemeta, 'sites' => $wpdb->blogs] : [];
        return ['database' => (string) DB_NAME, 'options' => $wpdb->options, 'main_files' => ActiveExtensions::mainFiles()] + $ofNetwork;
    }
}
