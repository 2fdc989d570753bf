<?php

declare(strict_types=1);

namespace QueuetyPool;

/**
 * A request reads the cron option as it loads, and writes all of it back when it changes an event. That undoes what the pool has done meanwhile.
 *
 * So each of the pool's writes has a serial number, which it stamps on the events, and an entry among the options that says what it changed.
 * A copy carries its stamps with it, and so shows which entries it has missed. Go's package cron reads both.
 *
 * @phpstan-import-type Entry from CronEvents
 * @phpstan-type Write array{serial: int, is_first: bool, added: array<string, Entry>, removed: array<string, array<mixed>>, arrived: list<string>}
 *     It has no arguments of the removed events, and only the ids of those that requests had added since the write before.
 */
final class CronJournal
{
    private const STAMP = 'queuety_pool';
    private const ROW = 'queuety_pool_cron_journal_';

    /** A write renews this many stamps of each hook. No request removes all those, and tens of thousands would cost more than the write. */
    private const RENEWED_PER_HOOK = 50;

    /** A serial number is the time in microseconds, unless that would not be higher than the last. */
    private const KEPT_FOR = 3600_000_000;
    private const HIGHEST = 9_999_999_999_999_999;

    /** @var array<string, true> The tables of options whose old entries this process has deleted. */
    private static array $pruned = [];

    /** @var array{array<mixed>, int} The last value that serialOf() was asked about, and the answer. One write asks several times. */
    private static array $lastAsked = [[], 0];

    /**
     * @param array<mixed> $option
     * @return int Zero if no event has a stamp.
     */
    public static function serialOf(array $option): int
    {
        if ($option !== self::$lastAsked[0]) {
            $serial = 0;
            CronEvents::where($option, static function (array $event) use (&$serial): bool {
                $stamp = (int) ($event[self::STAMP] ?? 0);
                $serial = $stamp > $serial ? $stamp : $serial;
                return false;
            });
            self::$lastAsked = [$option, $serial];
        }
        return self::$lastAsked[1];
    }

    /**
     * Whether a request has stored it since the pool's last write.
     *
     * @param Entry $entry
     */
    public static function isOfRequest(array $entry): bool
    {
        return !isset($entry['event'][self::STAMP]);
    }

    /**
     * Does again the writes that a copy has missed.
     *
     * @param array<mixed> $copy The result lacks its barrier.
     * @param bool $isLocked Whether the caller has the option's lock, and so must see every entry, whatever its transaction's snapshot.
     * @return array<mixed>
     */
    public static function catchUp(array $copy, bool $isLocked): array
    {
        $mayHaveClearedHook = CronBarrier::of($copy)->end === 0;
        $copy = CronBarrier::takeOutOf($copy);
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
        $replay = new CronReplay($missed, $events, $mayHaveClearedHook);
        $gone = $replay->toRemove();
        // An event of a request stays without a stamp until a write has found it new. Later it would pass for one that was stored anew.
        $unseen = $replay->unseen(array_filter($events, self::isOfRequest(...)));
        $ours = array_diff_key($events, $gone, $unseen) + $replay->toAdd();
        return CronEvents::with(CronEvents::without($copy, $gone), self::stamped($ours, end($missed)['serial']));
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
        $describe = static fn (array $entry): array => [
            'name' => $entry['name'],
            'hook' => $entry['hook'],
            'schedule' => $entry['event']['schedule'] ?? false,
        ];
        $write = [
            'serial' => max($last + 1, self::now()),
            'is_first' => $last === 0,
            'added' => CronEvents::onlyIn($after, $before),
            'removed' => array_map($describe, CronEvents::onlyIn($before, $after)),
            'arrived' => array_keys(CronEvents::where($before, static fn (array $event): bool => !isset($event[self::STAMP]))),
        ];
        $callersInsertId = $wpdb->insert_id;
        $insert = "INSERT INTO $wpdb->options (option_name, option_value, autoload) VALUES (%s, %s, 'no')";
        CronRow::query($wpdb->prepare($insert, self::rowName($write['serial']), base64_encode(serialize($write))));
        $wpdb->insert_id = $callersInsertId;
        self::$pruned[$wpdb->options] ??= self::prune();
        return CronEvents::with($after, self::stamped(self::toStamp($after), $write['serial']));
    }

    /**
     * @param array<mixed> $option
     * @return array<string, Entry> The events that have no stamp, and the first of each hook.
     */
    private static function toStamp(array $option): array
    {
        $counts = [];
        return CronEvents::where($option, static function (array $event, int|string $hook) use (&$counts): bool {
            $counts[$hook] = ($counts[$hook] ?? 0) + 1;
            return $counts[$hook] <= self::RENEWED_PER_HOOK || !isset($event[self::STAMP]);
        });
    }

    private static function prune(): bool
    {
        global $wpdb;
        $delete = "DELETE FROM $wpdb->options WHERE option_name BETWEEN %s AND %s";
        CronRow::query($wpdb->prepare($delete, self::rowName(0), self::rowName(self::now() - self::KEPT_FOR)));
        return true;
    }

    /** @return list<Write> */
    private static function writesAfter(int $serial, bool $isLocked): array
    {
        global $wpdb;
        $range = [self::rowName(max($serial, self::now() - self::KEPT_FOR) + 1), self::rowName(self::HIGHEST)];
        $select = $wpdb->prepare("SELECT option_value FROM $wpdb->options WHERE option_name BETWEEN %s AND %s ORDER BY option_name", $range);
        $isLocked ? CronRow::query("$select LOCK IN SHARE MODE") : $wpdb->query($select);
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
