<?php

declare(strict_types=1);

namespace QueuetyPool;

use WP_User;

/** Who jobs run as, and with that, whether the HTML that they save is filtered. */
final class Identity
{
    /** What WordPress adds for a user who may not save unfiltered HTML, and adds again at every change of user. */
    private const HTML_FILTERS = [
        'title_save_pre' => ['wp_filter_kses'],
        'excerpt_save_pre' => ['wp_filter_post_kses'],
        'content_save_pre' => ['wp_filter_global_styles_post', 'wp_filter_post_kses'],
        'content_filtered_save_pre' => ['wp_filter_global_styles_post', 'wp_filter_post_kses'],
        'pre_comment_content' => ['wp_filter_kses', 'wp_filter_post_kses'],
    ];

    private readonly int $userId;

    /** @var list<array{string, string, int|false}> Each hook and callback, with its priority or false. */
    private readonly array $filters;

    /** Has the site load as the user. As nobody, it would strip the iframes and forms of any post that a job saves. */
    public static function choose(?string $user): void
    {
        Hook::add('init', static function () use ($user): void {
            if ($user === null) {
                add_action('init', 'kses_remove_filters', 11); // just after WordPress has added them
            } else {
                wp_set_current_user(self::find($user)->ID);
            }
        }, priority: 0);
    }

    private static function find(string $user): WP_User
    {
        $fields = match (true) {
            (bool) getenv('WP_CLI_FORCE_USER_LOGIN') => ['login'],
            is_numeric($user) => ['id'],
            default => ['email', 'login'],
        };
        foreach ($fields as $field) {
            $found = get_user_by($field, $user);
            if ($found instanceof WP_User) {
                return $found;
            }
        }
        throw new Refusal("jobs are to run as the user \"$user\", whom the site does not have; see --user, and user in wp-cli.yml");
    }

    /** Notes how the site has loaded. */
    public function __construct()
    {
        $this->userId = get_current_user_id();
        $filters = [];
        foreach (self::HTML_FILTERS as $hook => $callbacks) {
            foreach ($callbacks as $callback) {
                $filters[] = [$hook, $callback, has_filter($hook, $callback)];
            }
        }
        $this->filters = $filters;
    }

    /** Undoes a job's change of user, and any change to the filters, whether by that or by its own hand. */
    public function restore(): void
    {
        wp_set_current_user($this->userId);
        foreach ($this->filters as [$hook, $callback, $priorityAtBoot]) {
            $priority = has_filter($hook, $callback);
            if ($priority === $priorityAtBoot) {
                continue;
            }
            if ($priority !== false) {
                remove_filter($hook, $callback, $priority);
            }
            if ($priorityAtBoot !== false) {
                add_filter($hook, $callback, $priorityAtBoot);
            }
        }
    }
}
