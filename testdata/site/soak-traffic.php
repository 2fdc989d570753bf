<?php

// A must-use plugin with the jobs of the soak's traffic, and their ledger. A piece of work is one request, or one run of a job.
// wp-config.php sets BOOT_BEGAN, before anything of the site has been read.

declare(strict_types=1);

namespace Traffic;

const EVENT_HOOKS = 6;
const RECURRENCE_SECONDS = 2;

final class Work
{
    /** The last change of the settings that this process has read at its boot. */
    public static int $bootedSetting = 0;
    /** When the recurring event that is about to run was due. */
    public static int $recurrence = 0;

    public readonly string $id;
    /** The change of the settings that the jobs which it stores from now on depend on. */
    private int $setting = 0;

    public function __construct(string $name)
    {
        $this->id = "$name#" . bin2hex(random_bytes(4));
    }

    /** @param array<string, mixed> $fields */
    public function write(string $what, array $fields = []): void
    {
        $entry = ['What' => $what, 'Work' => $this->id, 'PID' => getmypid(), 'Boot' => BOOT_BEGAN, 'InPool' => PHP_SAPI === 'cli'];
        $line = json_encode($entry + $fields + ['At' => hrtime(true)]) . "\n";
        file_put_contents(getenv('LEDGER_DIR') . '/ledger', $line, FILE_APPEND);
    }

    public function changeSetting(): void
    {
        global $wpdb;
        $wpdb->query('INSERT INTO soak_settings () VALUES ()');
        $this->setting = $wpdb->insert_id;
    }

    /**
     * @param string $then The kinds of the jobs that follow from it, each stored by the one before, with commas between.
     * @param callable(string, list<mixed>): bool $put Stores a hook with its arguments.
     */
    public function store(string $name, string $hook, string $then, callable $put): void
    {
        $before = hrtime(true);
        $isStored = $put($hook, [$name, $then, $this->id, $this->setting]);
        $this->write($isStored ? 'stored' : 'refused', ['Job' => $name, 'Hook' => self::onThisSite($hook), 'At' => $before]);
    }

    public function storeEvent(string $name, string $then, int $delay = 0, string $family = 'soak_event_'): void
    {
        $put = static fn (string $hook, array $args): bool => wp_schedule_single_event(time() + $delay, $hook, $args);
        $this->store($name, $family . crc32($name) % EVENT_HOOKS, $then, $put);
    }

    public function storeAction(string $name, string $then): void
    {
        $this->store($name, 'soak_action', $then, static fn (string $hook, array $args): bool => as_enqueue_async_action($hook, $args) > 0);
    }

    /** Saves what its jobs read. The end is noted while the connection is still open, so it is never later than the real one. */
    public function end(): void
    {
        $GLOBALS['wpdb']->insert('soak_saved', ['work' => $this->id]);
        $this->write('ended');
    }

    public static function onThisSite(string $name): string
    {
        return "$name@" . get_current_blog_id();
    }
}

function run(string $name, string $then, string $storer, int $setting): void
{
    global $wpdb;
    $started = hrtime(true);
    $work = new Work($name);
    $isSaved = $storer === '' || $wpdb->get_var($wpdb->prepare('SELECT 1 FROM soak_saved WHERE work = %s', $storer));
    $work->write('started', [
        'Job' => $name, 'Hook' => Work::onThisSite(current_action()), 'At' => $started,
        'ReadNothing' => !$isSaved, 'LacksSetting' => Work::$bootedSetting < $setting,
    ]);
    if ($then !== '') {
        [$kind, $rest] = explode(',', $then, 2) + ['', ''];
        // A job that runs twice stores two jobs, so that one fault counts once.
        $next = "$kind-" . substr(md5($work->id), 0, 12);
        $kind === 'action' ? $work->storeAction($next, $rest) : $work->storeEvent($next, $rest);
        usleep([5, 20, 60, 200][crc32($name) % 4] * 1000);
    }
    $work->end();
}

function begin_recurring(): void
{
    wp_schedule_event(time(), 'soak', 'soak_recurring');
}

/**
 * @param array<int|string, mixed> $option The value of the `cron` option.
 * @return list<string>
 */
function jobs_in(array $option): array
{
    $names = [];
    foreach (array_filter($option, is_array(...)) as $time => $hooks) {
        foreach ($hooks as $hook => $events) {
            foreach (str_starts_with($hook, 'soak_') ? $events : [] as $event) {
                $names[] = $hook === 'soak_recurring' ? Work::onThisSite("recurring-$time") : $event['args'][0];
            }
        }
    }
    return $names;
}

add_action('plugins_loaded', static function (): void {
    Work::$bootedSetting = (int) $GLOBALS['wpdb']->get_var('SELECT MAX(id) FROM soak_settings');
});

add_action('soak_action', run(...), 10, 4);
foreach (range(0, EVENT_HOOKS - 1) as $number) {
    add_action("soak_event_$number", run(...), 10, 4);
    add_action("soak_event_to_cancel_$number", run(...), 10, 4);
}

add_filter('cron_schedules', static fn (array $all): array => $all + ['soak' => ['interval' => RECURRENCE_SECONDS, 'display' => 'Soak']]);
// A callback is not told which occurrence it is.
add_filter('pre_reschedule_event', static function (mixed $answer, object $event): mixed {
    if ($event->hook === 'soak_recurring') {
        Work::$recurrence = (int) $event->timestamp;
    }
    return $answer;
}, PHP_INT_MIN, 2);
add_action('soak_recurring', static function (): void {
    $then = is_file(getenv('LEDGER_DIR') . '/traffic-has-ended') ? '' : 'event';
    run(Work::onThisSite('recurring-' . Work::$recurrence), $then, '', 0);
});

// What the web server writes to the option shows whether it was a request that brought an event back.
if (PHP_SAPI !== 'cli') {
    add_action('update_option_cron', static function (mixed $old, array $new): void {
        (new Work('write'))->write('wrote', ['Copy' => implode(' ', jobs_in($new))]);
    }, 10, 2);
}

require __DIR__ . '/soak-requests.php';
