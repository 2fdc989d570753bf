<?php

declare(strict_types=1);

namespace QueuetyPool;

use Queuety\Queuety;
use RuntimeException;
use Throwable;

/** Loads WordPress, or a bootstrap file, and checks that it is the site that was asked for. */
final class Site
{
    /** @param array{path?: string, url?: string, bootstrap?: string} $options */
    public function __construct(private readonly array $options)
    {
    }

    /** Returns the file to load, which the caller must require in the global scope. */
    public function prepare(): string
    {
        if (!extension_loaded('mysqli') && !extension_loaded('pdo_mysql')) {
            throw new Refusal('PHP has neither the mysqli nor the pdo_mysql extension; install php-mysql');
        }
        if (isset($this->options['url'])) {
            $url = $this->url();
            $_SERVER['HTTP_HOST'] = $url['host'] . (isset($url['port']) ? ":{$url['port']}" : '');
            $_SERVER['SERVER_NAME'] = $url['host'];
            $_SERVER['REQUEST_URI'] = $url['path'];
            if ($url['scheme'] === 'https') {
                $_SERVER['HTTPS'] = 'on';
            }
        }
        $_SERVER += ['REQUEST_METHOD' => 'GET', 'SERVER_PROTOCOL' => 'HTTP/1.0', 'REMOTE_ADDR' => '127.0.0.1'];
        $this->hookBeforeWordPress();
        return $this->options['bootstrap'] ?? $this->options['path'] . '/wp-load.php';
    }

    /** @return array{scheme: string, host: string, port?: int, path: string} */
    private function url(): array
    {
        $given = $this->options['url'];
        $url = parse_url(str_contains($given, '://') ? $given : "http://$given");
        if (!isset($url['host'])) {
            throw new Refusal("--url $given is not a URL");
        }
        $path = rtrim($url['path'] ?? '', '/') . '/';
        return ['scheme' => strtolower($url['scheme']), 'host' => strtolower($url['host']), 'path' => $path] + $url;
    }

    /** WordPress adopts the hooks that it finds in this global when it starts. */
    private function hookBeforeWordPress(): void
    {
        $die = static function (mixed $message = ''): never {
            $text = is_wp_error($message) ? $message->get_error_message() : (is_scalar($message) ? "$message" : '');
            throw new RuntimeException('wp_die(): ' . trim(preg_replace('/\s+/', ' ', strip_tags($text))));
        };
        $noSite = fn (): never => throw new Refusal('--url ' . ($this->options['url'] ?? '') . ' names no site of this network');
        $hooks = [
            'wp_die_handler' => static fn (): callable => $die,
            'wp_fatal_error_handler_enabled' => static fn (): bool => false,
            'enable_loading_advanced_cache_dropin' => static fn (): bool => false,
            'ms_site_not_found' => $noSite,
            'ms_network_not_found' => $noSite,
            'wp_redirect' => static fn (mixed $to): mixed => !did_action('wp_loaded') && str_ends_with("$to", '/install.php')
                ? throw new RuntimeException('WordPress is not installed')
                : $to,
            // Booting a worker is no visit, and must not set WP-Cron off.
            'plugins_loaded' => static fn (): bool => remove_action('init', 'wp_cron'),
        ];
        foreach ($hooks as $name => $callback) {
            $GLOBALS['wp_filter'][$name][PHP_INT_MAX][] = ['function' => $callback, 'accepted_args' => 1];
        }
    }

    public function verify(): void
    {
        if (isset($this->options['url']) && function_exists('home_url')) {
            $this->verifyUrl();
        }
        if (!class_exists(Queuety::class)) {
            throw new Refusal(isset($this->options['bootstrap'])
                ? "{$this->options['bootstrap']} did not load Queuety"
                : 'the Queuety plugin is not active on this site; activate it, and check that it has its autoloader');
        }
        try {
            Queuety::connection();
        } catch (Throwable) {
            throw new Refusal('Queuety is loaded and not initialised: is the plugin active, or was Queuety::init() called?');
        }
    }

    /** WordPress falls back to the main site for a path that it does not know. */
    private function verifyUrl(): void
    {
        $plain = static fn (string $url): string => strtolower(rtrim(preg_replace('~^\w+://~', '', $url), '/'));
        $names = [home_url(), site_url()];
        if (is_multisite()) {
            $names[] = get_site()->domain . get_site()->path;
        }
        if (!in_array($plain($this->options['url']), array_map($plain, $names), true)) {
            throw new Refusal("--url {$this->options['url']} selects the site {$names[0]}, which is not the one that it names");
        }
    }

    /** @return array<string, mixed> Only those that the site defines: the plugin's getters also return defaults. */
    public function constants(): array
    {
        $ours = static fn (string $name): bool => str_starts_with($name, 'QUEUETY_');
        return array_filter(get_defined_constants(true)['user'] ?? [], $ours, ARRAY_FILTER_USE_KEY);
    }

    public function runsCron(): bool
    {
        return defined('ABSPATH') && !(defined('DISABLE_WP_CRON') && DISABLE_WP_CRON);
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
