<?php

declare(strict_types=1);

namespace QueuetyPool\Leftovers;

/** What WordPress lets code turn on for the rest of a request, as it was when this was made. */
final class WordPressSwitches
{
    /** Each of these reads when it is called with null, and sets when it is called with a bool. Ending a deferral does the counting. */
    private const FUNCTIONS = [
        'wp_suspend_cache_addition', 'wp_using_ext_object_cache', 'wp_installing', 'force_ssl_admin',
        'wp_defer_term_counting', 'wp_defer_comment_counting',
    ];

    /** The globals that say what the request is about, or where in it the code is. */
    private const GLOBALS = [
        '_wp_suspend_cache_invalidation', 'wp_current_filter', 'locale', 'phpmailer', 'wp_filesystem',
        'post', 'comment', 'id', 'authordata', 'page', 'pages', 'multipage', 'more', 'numpages', 'wp_query', 'wp_the_query',
        'current_screen', 'pagenow', 'typenow', 'taxnow', 'hook_suffix',
    ];

    private const OF_WPDB = ['suppress_errors', 'show_errors'];

    /** @var array<string, bool> */
    private array $functions = [];

    /** @var array<string, mixed> */
    private array $globals = [];

    /** @var array<string, bool> */
    private array $ofWpdb = [];

    private readonly string $tablePrefix;
    private readonly string $basePrefix;
    private readonly UserSnapshot $user;

    public function __construct()
    {
        foreach (self::FUNCTIONS as $name) {
            $this->functions[$name] = (bool) $name(null);
        }
        foreach (self::GLOBALS as $name) {
            $this->globals[$name] = $GLOBALS[$name] ?? null;
        }
        foreach (self::OF_WPDB as $name) {
            $this->ofWpdb[$name] = $GLOBALS['wpdb']->$name;
        }
        $this->tablePrefix = $GLOBALS['wpdb']->prefix;
        $this->basePrefix = $GLOBALS['wpdb']->base_prefix;
        $this->user = new UserSnapshot();
    }

    /** This may query. */
    public function restore(): void
    {
        while (is_multisite() && ms_is_switched()) {
            restore_current_blog();
        }
        if ($GLOBALS['wpdb']->prefix !== $this->tablePrefix) {
            $GLOBALS['wpdb']->set_blog_id(is_multisite() ? get_current_blog_id() : 0);
            $GLOBALS['wpdb']->set_prefix($this->basePrefix);
        }
        if (is_locale_switched()) {
            restore_current_locale();
        }
        // Before the functions, since the counts that were deferred must empty the cache.
        foreach ($this->globals as $name => $value) {
            if (($GLOBALS[$name] ?? null) !== $value) {
                $GLOBALS[$name] = $value;
            }
        }
        foreach ($this->functions as $name => $value) {
            if ((bool) $name(null) !== $value) {
                $name($value);
            }
        }
        foreach ($this->ofWpdb as $name => $value) {
            $GLOBALS['wpdb']->$name = $value;
        }
        $this->user->restore();
    }
}
