<?php

declare(strict_types=1);

namespace QueuetyPool\Leftovers;

/** The current user and the HTML filters, as they were when this was made. */
final class UserSnapshot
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

    /** @var list<array{string, string, int|false}> Each hook and callback, with its priority, or false if it was not added. */
    private readonly array $filters;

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

    /** Undoes a job's change of user, and any change to the filters, whether WordPress made it for that user or the job did itself. */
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
