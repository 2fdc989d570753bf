<?php

declare(strict_types=1);

namespace QueuetyPool;

/**
 * A request reads the cron option as it loads, and writes all of it back when it changes an event. That undoes what the pool has done meanwhile.
 *
 * So each of the pool's writes has a serial number, which it stamps on every event, and an entry among the options that says what it changed.
 * A copy carries its stamps with it, and so shows which entries it has missed. Go's package cron reads both.
 *
 * @phpstan-import-type Entry from CronEvents
 * @phpstan-type Write array{serial: int, is_first: bool, added: array<string, Entry>, removed: array<string, string>, arrived: list<string>}
 *     It has the names of the removed events, and the ids of those that requests had added since the write before.
 */
final class CronJournal
{
    private const STAMP = 'queuety_pool';
    private const ROW = 'queuety_pool_cron_journal_';

    /** A serial number is the time in microseconds, unless that would not be higher than the last. */
    private const KEPT_FOR = 3600_000_000;
    private const HIGHEST = 9_999_999_999_999_999;

    /** @var array<string, true> The tables of options whose old entries this process has deleted. */
    private static array $pruned = [];

    /**
     * @param array<mixed> $option
     * @return int Zero if no event has a stamp.
     */
    public static function serialOf(array $option): int
    {
        $stamps = array_column(array_column(CronEvents::of($option), 'event'), self::STAMP);
        return (int) max([0, ...$stamps]);
    }

    /**
     * Does again the writes that a copy has missed.
     *
     * @param array<mixed> $copy
     * @param bool $isLocked Whether the caller has the option's lock, and so must see every entry, whatever its transaction's snapshot.
     * @return array<mixed>
     */
    public static function catchUp(array $copy, bool $isLocked): array
    {
        $serial = self::serialOf($copy);
        $missed = self::writesAfter($serial, $isLocked);
        if ($missed === []) {
            return $copy;
        }
        $events = CronEvents::of($copy);
        $missed = $serial === 0 ? self::sinceFirst($missed, $events) : $missed;
        if ($missed === []) {
            return $copy;
        }
        [$added, $removed, $cancelled] = self::sumUp($missed, $events);
        $kept = array_diff_key($events, $removed);
        $ofRequests = array_filter($kept, static fn (array $entry): bool => !isset($entry['event'][self::STAMP]));
        $isWanted = static fn (array $entry): bool => !isset($cancelled[$entry['name']]) && !self::isDuplicate($entry, $ofRequests);
        // The events of requests stay without a stamp, so that the next write still finds them new.
        $ours = array_diff_key($kept, $ofRequests) + array_filter($added, $isWanted);
        return CronEvents::with(CronEvents::without($copy, array_intersect_key($events, $removed)), self::stamped($ours, end($missed)['serial']));
    }

    /**
     * Notes a write, under the option's lock.
     *
     * @param array<mixed> $before It must have caught up.
     * @param array<mixed> $after
     * @return array<mixed> What to store.
     */
    public static function record(array $before, array $after): array
    {
        global $wpdb;
        $last = self::serialOf($before);
        $isNew = static fn (array $entry): bool => !isset($entry['event'][self::STAMP]);
        $write = [
            'serial' => max($last + 1, self::now()),
            'is_first' => $last === 0,
            'added' => CronEvents::onlyIn($after, $before),
            'removed' => array_map(static fn (array $entry): string => $entry['name'], CronEvents::onlyIn($before, $after)),
            'arrived' => array_keys(array_filter(CronEvents::of($before), $isNew)),
        ];
        $callersInsertId = $wpdb->insert_id;
        $insert = "INSERT INTO $wpdb->options (option_name, option_value, autoload) VALUES (%s, %s, 'no')";
        CronOption::query($wpdb->prepare($insert, self::rowName($write['serial']), base64_encode(serialize($write))));
        $wpdb->insert_id = $callersInsertId;
        self::$pruned[$wpdb->options] ??= self::prune();
        return CronEvents::with($after, self::stamped(CronEvents::of($after), $write['serial']));
    }

    private static function prune(): bool
    {
        global $wpdb;
        $delete = "DELETE FROM $wpdb->options WHERE option_name BETWEEN %s AND %s";
        CronOption::query($wpdb->prepare($delete, self::rowName(0), self::rowName(self::now() - self::KEPT_FOR)));
        return true;
    }

    /** @return list<Write> */
    private static function writesAfter(int $serial, bool $isLocked): array
    {
        global $wpdb;
        $range = [self::rowName(max($serial, self::now() - self::KEPT_FOR) + 1), self::rowName(self::HIGHEST)];
        $select = $wpdb->prepare("SELECT option_value FROM $wpdb->options WHERE option_name BETWEEN %s AND %s ORDER BY option_name", $range);
        $isLocked ? CronOption::query("$select LOCK IN SHARE MODE") : $wpdb->query($select);
        $writes = array_map(static fn (string $text): mixed => CronEvents::unserialize(base64_decode($text)), $wpdb->get_col());
        return array_values(array_filter($writes, is_array(...)));
    }

    /**
     * A copy without stamps was read before the first write, if it has any of that time's events. Else someone has started the option afresh.
     *
     * @param list<Write> $writes
     * @param array<string, Entry> $events
     * @return list<Write>
     */
    private static function sinceFirst(array $writes, array $events): array
    {
        foreach (array_reverse($writes, preserve_keys: true) as $position => $write) {
            if ($write['is_first'] && array_intersect_key($events, array_flip($write['arrived'])) !== []) {
                return array_slice($writes, $position);
            }
        }
        return [];
    }

    /**
     * An event that the copy should still have, and lacks, has been cancelled or moved by its request. Then its next run is not wanted either.
     *
     * @param list<Write> $writes
     * @param array<string, Entry> $events The copy's.
     * @return array{array<string, Entry>, array<string, string>, array<string, int>} What they add and remove in all, and the cancelled names.
     */
    private static function sumUp(array $writes, array $events): array
    {
        [$added, $removed, $tooNewForCopy] = [[], [], []];
        foreach ($writes as $position => $write) {
            $tooNewForCopy += $position > 0 ? array_flip($write['arrived']) : [];
            $removed += array_diff_key($write['removed'], $added);
            $added = array_diff_key($added, $write['removed']) + $write['added'];
        }
        return [$added, $removed, array_flip(array_diff_key($removed, $events, $tooNewForCopy))];
    }

    /**
     * A request that has missed an event may have scheduled the same itself, which it would not have done had it seen ours.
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

    /**
     * @param array<string, Entry> $entries
     * @return array<string, Entry>
     */
    private static function stamped(array $entries, int $serial): array
    {
        foreach (array_keys($entries) as $id) {
            $entries[$id]['event'][self::STAMP] = (string) $serial; // the web server's PHP may have no integer that large
        }
        return $entries;
    }

    private static function rowName(int $serial): string
    {
        return sprintf('%s%016d', self::ROW, $serial);
    }

    private static function now(): int
    {
        return (int) (microtime(true) * 1e6);
    }
}
