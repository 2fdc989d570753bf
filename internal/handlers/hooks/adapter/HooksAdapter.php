<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use QueuetyPool\Adapter;
use QueuetyPool\Channel;
use QueuetyPool\ErrorText;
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
    }

    /** @return array<string, mixed>|null */
    public function findings(): ?array
    {
        return Findings::of($this->site);
    }

    public function handle(array $request): array
    {
        $report = new Report();
        try {
            $this->dispatch($request, $report);
        } catch (Throwable $error) {
            $report->escaped = ErrorText::clean($error->getMessage() ?: $error::class);
        }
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
        if ($request['op'] !== 'ping') {
            OwedEvents::forgetJob();
        }
        if (!empty($request['takes_cron_lock'])) {
            CronLock::holdUnlessFresh($request['pool']);
        }
        match ($request['op']) {
            'ping' => null,
            'describe' => $report->missing = !has_action($request['hook']),
            'open' => $this->queue->open(),
            'action' => $action()->run($request['hook']),
            'bury' => $action()->bury($request['failure']),
            'complete' => $action()->complete(),
            'event' => $events()->run(...array_map(base64_decode(...), $request['event'])),
            'sweep_actions' => $report->found = ActionQueue::sweep(),
            'sweep_events' => $report->found = $events()->sweep(),
            'hold_cron' => CronLock::hold($request['pool']),
            'renew_cron' => CronLock::renew($request['pool'], $request['lock_timeout_s']),
            'free_cron' => CronLock::free($request['pool'], $request['sites']),
            'leave_in_cache' => CacheTrial::leave($request['cache_key']),
            'take_from_cache' => $report->found = CacheTrial::take($request['cache_key']),
            'clean' => $report->blind = ActionQueue::clean(),
            'purge' => ActionQueue::purge(),
            'change' => $report->error = isset($request['event'])
                ? $events()->drop($request['verb'] === 'delete', ...array_map(base64_decode(...), $request['event']))
                : (new IdleAction($request['id']))->apply($request['verb'], $request['status'] ?? null, $request['stamp'] ?? 0),
        };
    }
}
