<?php

declare(strict_types=1);

namespace QueuetyPool;

/**
 * Works out what a copy of the cron option would be had its request seen the pool's writes, and then made its own changes.
 *
 * @phpstan-import-type Entry from CronEvents
 * @phpstan-import-type Write from CronJournal
 */
final class CronReplay
{
    /** @var array<string, Entry> What the writes add in all, by id. */
    private array $added = [];

    /** @var array<string, array{name: string, hook: string, schedule: mixed}> What they remove of the events from before them. */
    private array $removed = [];

    /** @var array<string, int> For each event that requests had added, the position of the first write to find it. */
    private array $arrivals = [];

    /**
     * @param list<Write> $writes Those that the copy has missed.
     * @param array<string, Entry> $copy Its events.
     * @param bool $mayHaveClearedHook Whether wp_unschedule_hook() may have been called on it.
     */
    public function __construct(array $writes, private readonly array $copy, private readonly bool $mayHaveClearedHook)
    {
        foreach ($writes as $position => $write) {
            $this->arrivals += array_fill_keys($write['arrived'], $position);
            $this->removed += array_diff_key($write['removed'], $this->added);
            $this->added = array_diff_key($this->added, $write['removed']) + $write['added'];
        }
    }

    /** @return array<string, Entry> The copy's events that are back only because it is old. */
    public function toRemove(): array
    {
        $isAsItWas = fn (array $entry, string $id): bool => !$this->wasStoredAnew($id, $entry);
        return array_filter(array_intersect_key($this->copy, $this->removed), $isAsItWas, ARRAY_FILTER_USE_BOTH);
    }

    /**
     * @param array<string, Entry> $ofRequests
     * @return array<string, Entry> Those that none of the writes has found.
     */
    public function unseen(array $ofRequests): array
    {
        return array_diff_key($ofRequests, $this->arrivals);
    }

    /** @return array<string, Entry> */
    public function toAdd(): array
    {
        $gone = $this->toRemove();
        $ofRequests = array_filter(array_diff_key($this->copy, $gone), CronJournal::isOfRequest(...));
        $nextRunsOwed = array_count_values(array_column($gone, 'name'));
        $wanted = [];
        foreach ($this->uncancelled($gone) as $id => $entry) {
            $isNextRun = ($nextRunsOwed[$entry['name']] ?? 0) > 0;
            // A further one is of a series that another request has begun, which this copy undoes.
            $isFurtherSeries = !$isNextRun && isset($nextRunsOwed[$entry['name']]);
            if ($isNextRun || (!$isFurtherSeries && !self::isDuplicate($entry, $ofRequests))) {
                $wanted[$id] = $entry;
            }
            if ($isNextRun && !empty($entry['event']['schedule'])) {
                $nextRunsOwed[$entry['name']]--;
            }
        }
        return $wanted;
    }

    /**
     * A copy that lacks an event which it should have has had that cancelled, moved or replaced. Its request wants no next run either.
     *
     * @param array<string, Entry> $gone
     * @return array<string, Entry> The other added events.
     */
    private function uncancelled(array $gone): array
    {
        $couldBeSeen = fn (string $id): bool => ($this->arrivals[$id] ?? 0) === 0;
        $cancelled = array_filter(array_diff_key($this->removed, $gone), $couldBeSeen, ARRAY_FILTER_USE_KEY);
        $wasLoaded = fn (array $entry, string $id): bool => !CronJournal::isOfRequest($entry) || ($this->arrivals[$id] ?? null) === 0;
        $hooksLeft = array_column(array_filter($this->copy, $wasLoaded, ARRAY_FILTER_USE_BOTH), 'hook');
        $clearedHooks = $this->mayHaveClearedHook ? array_diff(array_column($cancelled, 'hook'), $hooksLeft) : [];
        $names = array_column($cancelled, 'hook', 'name');
        $isCancelled = static fn (array $entry): bool => isset($names[$entry['name']]) || in_array($entry['hook'], $clearedHooks, true);
        return array_diff_key($this->added, array_filter($this->added, $isCancelled));
    }

    /**
     * Whether the request has put an event of its own in the place of the one that the pool has removed.
     *
     * @param Entry $entry
     */
    private function wasStoredAnew(string $id, array $entry): bool
    {
        $hasLostItsStamp = CronJournal::isOfRequest($entry) && !isset($this->arrivals[$id]);
        return $hasLostItsStamp || ($entry['event']['schedule'] ?? false) !== $this->removed[$id]['schedule'];
    }

    /**
     * A request that has missed a new event may have scheduled the same itself, which it would not have done had it seen ours.
     *
     * @param Entry $entry
     * @param array<string, Entry> $ofRequests
     */
    private static function isDuplicate(array $entry, array $ofRequests): bool
    {
        foreach ($ofRequests as $theirs) {
            $bothRecur = !empty($entry['event']['schedule']) && !empty($theirs['event']['schedule']);
            $bothAreSingle = empty($entry['event']['schedule']) && empty($theirs['event']['schedule']);
            $areClose = abs((int) $entry['time'] - (int) $theirs['time']) <= 10 * MINUTE_IN_SECONDS;
            if ($theirs['name'] === $entry['name'] && ($bothRecur || ($bothAreSingle && $areClose))) {
                return true;
            }
        }
        return false;
    }
}
