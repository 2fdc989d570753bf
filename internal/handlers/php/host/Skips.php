<?php

declare(strict_types=1);

namespace QueuetyPool;

/** Leaves out the plugins and the theme that wp-cli.yml says to skip. Once they would have loaded, they count as active again. */
final class Skips
{
    /** @param array{all?: bool, names?: list<string>} $skip */
    public static function plugins(array $skip): void
    {
        $keeps = static fn (string $file): bool => !self::covers($skip, str_contains($file, '/') ? dirname($file) : basename($file, '.php'));
        $ofSite = static fn (mixed $files): mixed => is_array($files) ? array_values(array_filter($files, $keeps)) : $files;
        $ofNetwork = static fn (mixed $byFile): mixed => is_array($byFile) ? array_filter($byFile, $keeps, ARRAY_FILTER_USE_KEY) : $byFile;
        $filters = [
            'pre_option_active_plugins' => $ofSite,
            'option_active_plugins' => $ofSite,
            'pre_site_option_active_sitewide_plugins' => $ofNetwork,
            'site_option_active_sitewide_plugins' => $ofNetwork,
        ];
        foreach ($filters as $hook => $filter) {
            Hook::add($hook, $filter, priority: 999);
        }
        Hook::add('plugins_loaded', static function () use ($filters): void {
            foreach ($filters as $hook => $filter) {
                remove_filter($hook, $filter, 999);
            }
        }, priority: 0);
    }

    /** @param array{all?: bool, names?: list<string>} $skip */
    public static function theme(array $skip): void
    {
        Hook::add('setup_theme', static function () use ($skip): void {
            if (self::covers($skip, (string) get_option('stylesheet'))) {
                self::hideThemeWhileItWouldLoad();
            }
        }, priority: 999);
    }

    private static function hideThemeWhileItWouldLoad(): void
    {
        $hooks = ['pre_option_template', 'pre_option_stylesheet'];
        foreach ($hooks as $hook) {
            add_filter($hook, '__return_empty_string', 999);
        }
        remove_action('init', '_register_theme_block_patterns');
        add_action('after_setup_theme', static function () use ($hooks): void {
            foreach ($hooks as $hook) {
                remove_filter($hook, '__return_empty_string', 999);
            }
            $GLOBALS['wp_stylesheet_path'] = $GLOBALS['wp_template_path'] = null; // WordPress has remembered the hidden ones
        }, 0);
    }

    /** @param array{all?: bool, names?: list<string>} $skip */
    private static function covers(array $skip, string $name): bool
    {
        return ($skip['all'] ?? false) || in_array($name, $skip['names'] ?? [], true);
    }
}
