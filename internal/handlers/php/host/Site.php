<?php

declare(strict_types=1);

namespace QueuetyPool;

use RuntimeException;

/** Loads WordPress, or a bootstrap file, and checks that it is fit to run jobs. */
final class Site
{
    private readonly Selection $selection;

    /** @param array<string, mixed> $options The Site of site.go. */
    public function __construct(private readonly array $options)
    {
    }

    /** Whether all of WordPress has loaded. A bootstrap file may load it too. */
    public static function hasWordPress(): bool
    {
        return class_exists('WP_Hook', false) && did_action('wp_loaded') > 0;
    }

    /** Returns the file to load, which the caller must require in the global scope. */
    public function prepare(): string
    {
        if (!extension_loaded('mysqli') && !extension_loaded('pdo_mysql')) {
            throw new Refusal('PHP has neither the mysqli nor the pdo_mysql extension; install php-mysql');
        }
        $this->selection = new Selection($this->options);
        Request::begin($this->selection->url);
        CommandLine::beforeLoad();
        Identity::choose($this->options['user'] ?? null);
        if (isset($this->options['skip_plugins'])) {
            Skips::plugins($this->options['skip_plugins']);
        }
        if (isset($this->options['skip_themes'])) {
            Skips::theme($this->options['skip_themes']);
        }
        $this->keepControlOfTheProcess();
        return $this->options['bootstrap'] ?? $this->entryOfWordPress();
    }

    private function entryOfWordPress(): string
    {
        // Links are resolved once, so that a deploy that moves one cannot give this process files of two releases.
        $root = realpath($this->options['path']) ?: throw new RuntimeException("{$this->options['path']} does not exist");
        $_SERVER['DOCUMENT_ROOT'] = $root;
        if (function_exists('mysqli_report')) {
            mysqli_report(MYSQLI_REPORT_OFF); // as WordPress will, for a wp-config.php that connects by itself
        }
        // Some hosts link wp-load.php to a shared WordPress, which then says where it is.
        if (is_file("$root/wp-settings.php") && !defined('ABSPATH')) {
            define('ABSPATH', "$root/");
        }
        return $this->options['config'] ?? $this->configBesideLink($root) ?? "$root/wp-load.php";
    }

    /** WordPress looks for wp-config.php in its root and above it, and so misses one that lies beside a link to that root. */
    private function configBesideLink(string $root): ?string
    {
        $besideLink = dirname($this->options['path']);
        $wordPressFindsOne = is_file("$root/wp-config.php") || self::hasConfigForDirectoryBelow(dirname($root));
        return !$wordPressFindsOne && self::hasConfigForDirectoryBelow($besideLink) ? "$besideLink/wp-config.php" : null;
    }

    private static function hasConfigForDirectoryBelow(string $directory): bool
    {
        return @is_file("$directory/wp-config.php") && !is_file("$directory/wp-settings.php");
    }

    /** Some wp-config.php files load WordPress only for the web, since WP-CLI does that by itself. */
    public function stoppedAfterConfig(): bool
    {
        return !isset($this->options['bootstrap']) && defined('ABSPATH') && !defined('WPINC');
    }

    /** Has WordPress throw where it would print a page and exit, so that the cause is known. */
    private function keepControlOfTheProcess(): void
    {
        $die = static function (mixed $message = ''): never {
            $text = is_wp_error($message) ? $message->get_error_message() : (is_scalar($message) ? "$message" : '');
            throw new RuntimeException('wp_die(): ' . trim(preg_replace('/\s+/', ' ', strip_tags($text))));
        };
        $hooks = [
            'wp_die_handler' => static fn (): callable => $die,
            // The runner reports a fatal error itself. WordPress asks once before it sets its handler, and later for other ends.
            'wp_fatal_error_handler_enabled' => static fn (mixed $enabled): bool => $enabled && did_action('muplugins_loaded') > 0,
            'ms_site_not_found' => $this->selection->refuseAsUnknown(...),
            'ms_network_not_found' => $this->selection->refuseAsUnknown(...),
            'wp_redirect' => static fn (mixed $to): mixed => !did_action('wp_loaded') && str_ends_with("$to", '/install.php')
                ? throw new RuntimeException('WordPress is not installed')
                : $to,
            // Booting a worker is no visit, and must not set WP-Cron off.
            'plugins_loaded' => static fn (): bool => remove_action('init', 'wp_cron'),
        ];
        foreach ($hooks as $name => $callback) {
            Hook::add($name, $callback, PHP_INT_MAX);
        }
    }

    public function verify(): void
    {
        if (self::hasWordPress()) {
            $this->selection->verify();
        }
    }

    /** The file that is loaded in place of WordPress, if there is one. */
    public function bootstrapFile(): ?string
    {
        return $this->options['bootstrap'] ?? null;
    }

    public function skipsPlugins(): bool
    {
        return isset($this->options['skip_plugins']);
    }

    /** WordPress answers a missing wp-config.php with a redirect and an exit, before any hook. */
    public function lacksConfig(): bool
    {
        return defined('WPINC') && !class_exists('WP_Hook', false) && !defined('DB_NAME');
    }

    /** @return array<string, mixed> Only those that the site defines: the plugin's getters also return defaults. */
    public function constants(): array
    {
        $ours = static fn (string $name): bool => str_starts_with($name, 'QUEUETY_');
        return array_filter(get_defined_constants(true)['user'] ?? [], $ours, ARRAY_FILTER_USE_KEY);
    }

    /** @return array<string, mixed>|null What wp-config.php has said, for a site that then failed to load. */
    public function database(): ?array
    {
        if (!defined('DB_HOST') || !defined('DB_USER') || !defined('DB_PASSWORD') || !defined('DB_NAME')) {
            return null;
        }
        $prefix = $GLOBALS['table_prefix'] ?? '';
        return Address::describe((string) DB_HOST, (string) DB_USER, (string) DB_PASSWORD, (string) DB_NAME, $prefix);
    }
}
