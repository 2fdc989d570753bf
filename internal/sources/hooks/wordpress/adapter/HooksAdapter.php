<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use Closure;
use Queuety\Queuety;
use QueuetyPool\Adapter;
use QueuetyPool\Channel;
use QueuetyPool\ErrorText;
use QueuetyPool\JobMarks;
use QueuetyPool\Site;
use Throwable;

/** Runs Action Scheduler's actions and WP-Cron's events. The requests and replies are those of protocol.go. */
final class HooksAdapter implements Adapter
{
    private readonly ActionQueue $queue;

    public function __construct(private readonly Site $site, private readonly Channel $channel)
    {
        $this->queue = new ActionQueue();
        OwedEvents::watch();
        try {
            JobMarks::announceOther(Queuety::connection()->pdo());
        } catch (Throwable) {
            // The site lacks the plugin, which would have connected as it loaded.
        }
    }

    /** @return array<string, mixed>|null */
    public function findings(): ?array
    {
        return Findings::of($this->site);
    }

    public function handle(array $request): array
    {
        $report = new Report();
        $turnLock = $request['turn_lock'] ?? null;
        $turnLock === null || JobMarks::drop($turnLock); // the event's place stands in for it meanwhile
        try {
            $this->dispatch($request, $report);
        } catch (Throwable $error) {
            $report->escaped = ErrorText::clean($error->getMessage() ?: $error::class);
        }
        $turnLock === null || JobMarks::hold($turnLock);
        return (array) $report;
    }

    /** It has no connection of its own. */
    public function rollBack(): bool
    {
        return true;
    }

    /** @param array<string, mixed> $request */
    private function dispatch(array $request, Report $report): void
    {
        $action = fn (): Action => new Action($request['id'], $request['claim'], $report, $this->channel->process);
        $events = static fn (): Events => new Events($request['replaces'] ?? [], $report);
        $lock = static fn (): CronLock => new CronLock($request['lock_timeout_s'] ?? null);
        $withBarrier = !empty($request['with_barrier']);
        OwedEvents::forgetJob();
        if (!empty($request['takes_cron_lock'])) {
            CronLock::ofLoadedSite()->holdUnlessFresh($request['pool']);
        }
        if ($request['op'] === 'event') {
            CronLock::ofLoadedSite()->renewIfGone($request['pool']);
        }
        match ($request['op']) {
            'describe' => $report->missing = !has_action($request['hook']),
            'open' => $this->queue->open(),
            'action' => $action()->run($request['hook']),
            'bury' => $action()->bury($request['failure']),
            'complete' => $action()->complete(),
            'retry' => (new IdleAction($request['id']))->retryAfter($request['delay_s'] ?? 0, $request['claim']),
            'event' => $events()->run(...array_map(base64_decode(...), $request['event'])),
            'put_back' => TakenEvent::putBack($request['args'], ...array_map(base64_decode(...), $request['event'])),
            'sweep_actions' => $report->found = ActionQueue::sweep(),
            'sweep_events' => $report->found = $events()->sweep(),
            'hold_cron' => $report->found = CronLock::ofLoadedSite()->hold($request['pool'], $withBarrier),
            'keep_cron' => $report->yielded = !$lock()->keep($request['pool'], $withBarrier),
            'renew_cron' => $lock()->renew($request['pool']),
            'mend_cron' => self::onEach($request['sites'], $lock()->mendOption(...)),
            'free_cron' => self::onEach($request['sites'], static fn (): mixed => $lock()->free($request['pool'])),
            'connect' => $report->found = Findings::connectsPersistently(),
            'leave_in_cache' => CacheTrial::leave($request['cache_key']),
            'take_from_cache' => $report->found = CacheTrial::take($request['cache_key']),
            'clean' => $report->blind = ActionQueue::clean(),
            'purge' => ActionQueue::purge(),
            'change' => $report->error = isset($request['event'])
                ? $events()->change($request['verb'], $request['at'] ?? 0, ...array_map(base64_decode(...), $request['event']))
                : (new IdleAction($request['id']))->apply($request['verb'], $request['status'] ?? null, $request['stamp'] ?? 0),
        };
    }

    /** @param list<int> $sites Their ids. Outside a network there is only the one that is loaded. */
    private static function onEach(array $sites, Closure $work): void
    {
        foreach ($sites as $site) {
            is_multisite() && switch_to_blog($site);
            try {
                $work();
            } finally {
                is_multisite() && restore_current_blog();
            }
        }
    }
}
