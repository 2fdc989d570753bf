<?php

declare(strict_types=1);

namespace QueuetyPool;

use QueuetyPool\Loading\EarlyHook;
use QueuetyPool\Loading\ExitGuards;
use QueuetyPool\Loading\JobUser;
use QueuetyPool\Loading\LikeWpCli;
use QueuetyPool\Loading\SiteSelection;
use QueuetyPool\Loading\SkipSettings;
use QueuetyPool\Loading\WebRequest;
use QueuetyPool\Loading\WordPressFiles;

/** The application whose jobs the process runs: WordPress, or a bootstrap file. main.php does the loading itself. */
final class Site
{
    private readonly SiteSelection $selection;

    /** @param array<string, mixed> $options Go's sites.Site. */
    public function __construct(private readonly array $options)
    {
    }

    /** Whether all of WordPress has loaded. A bootstrap file may load it too. */
    public static function hasWordPress(): bool
    {
        return class_exists('WP_Hook', false) && did_action('wp_loaded') > 0;
    }

    /** Sets up what must be in place before the first of the site's files runs. */
    public function prepare(): void
    {
        $hasMySql = extension_loaded('mysqli') || extension_loaded('pdo_mysql');
        if (!$hasMySql) {
            throw new Refusal('PHP has neither the mysqli nor the pdo_mysql extension; install php-mysql');
        }
        $this->selection = new SiteSelection($this->options);
        WebRequest::begin($this->selection->url);
        if (isset($this->options['blog'])) {
            WebRequest::takeSchemeFromSite();
        }
        LikeWpCli::beforeLoad();
        JobUser::setAtInit($this->options['user'] ?? null);
        if ($this->skipsPlugins()) {
            SkipSettings::skipPlugins($this->options['skip_plugins']);
        }
        if (isset($this->options['skip_themes'])) {
            SkipSettings::skipTheme($this->options['skip_themes']);
        }
        ExitGuards::install($this->selection);
        if (!empty($this->options['guards_cron'])) {
            CronOption::guard();
        }
        // Booting a worker is no visit, and must not set WP-Cron off.
        EarlyHook::add('plugins_loaded', static fn (): bool => remove_action('init', 'wp_cron'), PHP_INT_MAX);
    }

    /** The file that loads the site. The caller must require it in the global scope. */
    public function entryFile(): string
    {
        return $this->bootstrapFile() ?? WordPressFiles::prepareEntry($this->options['path'], $this->options['config'] ?? null);
    }

    /** The same as it was named, before any link has been followed. */
    public function unresolvedEntry(): string
    {
        return $this->bootstrapFile() ?? "{$this->options['path']}/wp-load.php";
    }

    /** Some wp-config.php files load WordPress only for the web, since WP-CLI does that by itself. */
    public function stoppedAfterConfig(): bool
    {
        $hasReadConfig = $this->bootstrapFile() === null && defined('ABSPATH');
        return $hasReadConfig && !defined('WPINC');
    }

    /** @throws Refusal If WordPress has loaded another site than the one that was asked for. */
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
        $stoppedBeforeHooks = defined('WPINC') && !class_exists('WP_Hook', false);
        return $stoppedBeforeHooks && !defined('DB_NAME');
    }

    /** @return array<string, mixed> The pool's settings that the site defines as constants. */
    public function constants(): array
    {
        $isSetting = static fn (string $name): bool => str_starts_with($name, 'QUEUETY_');
        return array_filter(get_defined_constants(true)['user'] ?? [], $isSetting, ARRAY_FILTER_USE_KEY);
    }

    /** @return array<string, mixed>|null What wp-config.php has said, for a site that then failed to load. */
    public function database(): ?array
    {
        $hasLogin = defined('DB_HOST') && defined('DB_USER') && defined('DB_PASSWORD') && defined('DB_NAME');
        if (!$hasLogin) {
            return null;
        }
        $prefix = $GLOBALS['table_prefix'] ?? '';
        return Address::describe((string) DB_HOST, (string) DB_USER, (string) DB_PASSWORD, (string) DB_NAME, $prefix);
    }
}
