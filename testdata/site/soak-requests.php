<?php

// The web requests of the soak's traffic. Each has its script in the query string.

declare(strict_types=1);

namespace Traffic;

// Late enough for another request to find the event before it is due.
const CANCELLABLE_SECONDS = 3;

/** @param object{Name: string, Steps: list<object{Do: string, Then: string, PauseMS: int}>} $script */
function serve(object $script): void
{
    $work = new Work($script->Name);
    $work->write('requested', ['Job' => $script->Name]);
    // As a shop does, it saves last of all.
    add_action('shutdown', $work->end(...), 0, 0);
    foreach ($script->Steps ?? [] as $number => $step) {
        $name = "$script->Name.$number";
        match ($step->Do) {
            'pause' => null,
            'event' => $work->storeEvent($name, $step->Then),
            'action' => $work->storeAction($name, $step->Then),
            'setting' => $work->changeSetting(),
            'cancellable' => $work->storeEvent($name, '', CANCELLABLE_SECONDS, 'soak_event_to_cancel_'),
            'wp_unschedule_event', 'wp_clear_scheduled_hook', 'wp_unschedule_hook' => cancel($work, $step->Do),
            'run now' => run_now($work, $name),
            'flush' => wp_cache_flush(),
        };
        usleep($step->PauseMS * 1000);
    }
    exit;
}

/** Cancels the latest of the cancellable events that this request knows of, and by the last way all others of its hook. */
function cancel(Work $work, string $way): void
{
    $known = [];
    foreach (_get_cron_array() as $time => $hooks) {
        foreach ($hooks as $hook => $events) {
            foreach (str_starts_with($hook, 'soak_event_to_cancel_') ? $events : [] as $event) {
                $known[] = ['time' => $time, 'hook' => $hook, 'args' => $event['args']];
            }
        }
    }
    if ($known === []) {
        return;
    }
    ['time' => $time, 'hook' => $hook, 'args' => $args] = end($known);
    match ($way) {
        'wp_unschedule_event' => wp_unschedule_event($time, $hook, $args),
        'wp_clear_scheduled_hook' => wp_clear_scheduled_hook($hook, $args),
        'wp_unschedule_hook' => wp_unschedule_hook($hook),
    };
    $work->write('cancelled', ['Job' => $args[0]]);
    if ($way === 'wp_unschedule_hook') {
        $work->write('cleared', ['Hook' => Work::onThisSite($hook)]);
    }
}

/** The button of WP Crontrol. It frees WP-Cron's lock, writes an event that comes before all others, and spawns a run of just one. */
function run_now(Work $work, string $name): void
{
    delete_transient('doing_cron');
    $work->store($name, 'soak_event_0', '', static function (string $hook, array $args): bool {
        $all = _get_cron_array();
        $all[1][$hook][md5(serialize($args))] = ['schedule' => false, 'args' => $args];
        ksort($all);
        return _set_cron_array($all);
    });
    add_filter('cron_request', static fn (array $request): array => ['url' => $request['url'] . '&only-one'] + $request);
    spawn_cron();
    sleep(1);
}

// wp-cron.php stops after an event if its lock has gone.
if (isset($_GET['only-one'])) {
    add_filter('pre_unschedule_event', static function (mixed $answer): mixed {
        delete_transient('doing_cron');
        return $answer;
    });
}

if (isset($_GET['script'])) {
    // Older versions of WordPress spawn WP-Cron at priority 20.
    add_action('wp_loaded', static fn () => serve(json_decode(wp_unslash($_GET['script']))), 30);
}

// Spares the site's own runners their minute of waiting, once the traffic has ended.
if (isset($_GET['hurry'])) {
    add_action('wp_loaded', static function (): void {
        wp_cache_flush();
        delete_transient('doing_cron');
        do_action('action_scheduler_run_queue', 'WP Cron');
        spawn_cron();
        exit;
    }, 30);
}
