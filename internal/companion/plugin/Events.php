<?php

declare(strict_types=1);

namespace QueuetyPoolCompanion;

/**
 * A value of the cron option: each event by its time, hook and key, which is a digest of its arguments.
 * A series is the events of one hook and key, by time. What is no event, such as a pool's empty bucket, stays as it is.
 */
final class Events
{
    /** A pool numbers the events that it writes, under this key. */
    private const SERIAL = 'queuety_pool';

    /** @var array<int|string, mixed> */
    public array $value;

    /** @param mixed $value */
    public function __construct($value)
    {
        $this->value = is_array($value) ? $value : [];
    }

    /** @param mixed $args */
    public static function keyOf($args): string
    {
        return md5(serialize($args));
    }

    public function hasKnownFormat(): bool
    {
        return ($this->value['version'] ?? null) === 2;
    }

    /** @return \Generator<array{string, string, string, array<string, mixed>}> The time, hook, key and fields of each event. */
    public function each(): \Generator
    {
        foreach (array_filter($this->value, 'is_array') as $time => $hooks) {
            foreach (array_filter($hooks, 'is_array') as $hook => $keys) {
                foreach ($keys as $key => $event) {
                    yield [(string) $time, (string) $hook, (string) $key, (array) $event];
                }
            }
        }
    }

    public function has(string $time, string $hook, string $key): bool
    {
        return isset($this->value[$time][$hook][$key]);
    }

    public function hasHook(string $hook): bool
    {
        return array_filter($this->value, static fn ($hooks): bool => !empty($hooks[$hook])) !== [];
    }

    /** @return array<int|string, array<string, mixed>> */
    public function series(string $hook, string $key): array
    {
        $series = [];
        foreach ($this->value as $time => $hooks) {
            if (isset($hooks[$hook][$key])) {
                $series[$time] = (array) $hooks[$hook][$key];
            }
        }
        return $series;
    }

    /** @return list<array{string, string, string, array<string, mixed>}> The events that the other lacks, or has with other fields. */
    public function notIn(self $other): array
    {
        $differing = [];
        foreach ($this->each() as [$time, $hook, $key, $event]) {
            $theirs = (array) ($other->value[$time][$hook][$key] ?? []);
            unset($event[self::SERIAL], $theirs[self::SERIAL]);
            $isSame = $other->has($time, $hook, $key) && ($event === $theirs || serialize($event) === serialize($theirs));
            if (!$isSame) {
                $differing[] = [$time, $hook, $key, $event];
            }
        }
        return $differing;
    }

    /**
     * Makes the changes here that a request has made to its copy.
     *
     * @return list<array{string, string, string}> The time, hook and key of each event that was stored.
     */
    public function apply(self $read, self $written): array
    {
        foreach ($read->notIn($written) as [$time, $hook, $key]) {
            if (!$written->has($time, $hook, $key)) {
                $known = $read->series($hook, $key) + $written->series($hook, $key);
                $this->remove($this->presentTime($time, $hook, $key, $known) ?? $time, $hook, $key);
            }
        }
        $stored = [];
        $others = clone $this;
        foreach ($written->notIn($read) as [$time, $hook, $key, $event]) {
            $hasGoneSince = $read->has($time, $hook, $key) && !$this->has($time, $hook, $key);
            $beginsSeries = !empty($event['schedule']) && $read->series($hook, $key) === [];
            if ($hasGoneSince || ($beginsSeries && $others->recurs($hook, $key, $event['schedule']))) {
                continue;
            }
            foreach ($beginsSeries ? $others->recurringTimes($hook, $key) : [] as $replaced) {
                $written->has($replaced, $hook, $key) || $this->remove($replaced, $hook, $key);
            }
            $serial = array_intersect_key((array) ($this->value[$time][$hook][$key] ?? []), [self::SERIAL => true]);
            $this->value[$time][$hook][$key] = $event + $serial;
            $stored[] = [$time, $hook, $key];
        }
        if ($stored !== []) {
            uksort($this->value, static fn ($a, $b): int => strnatcasecmp((string) $a, (string) $b));
        }
        return $stored;
    }

    /**
     * Finds an event that a request means to cancel. One that recurs may have run since, and is then at a time that is new to the request.
     *
     * @param array<int|string, array<string, mixed>> $known The series as the request knows it.
     */
    public function presentTime(string $time, string $hook, string $key, array $known): ?string
    {
        if ($this->has($time, $hook, $key)) {
            return $time;
        }
        if (empty($known[$time]['schedule'])) {
            return null;
        }
        $interval = max(1, (int) ($known[$time]['interval'] ?? 1));
        $newTimes = array_diff($this->recurringTimes($hook, $key), array_keys($known));
        $inStep = array_filter($newTimes, static fn (string $new): bool => ((int) $new - (int) $time) % $interval === 0);
        return [...$inStep, ...$newTimes][0] ?? null;
    }

    /** @param mixed $schedule */
    public function recurs(string $hook, string $key, $schedule): bool
    {
        return in_array($schedule, array_column($this->series($hook, $key), 'schedule'), true);
    }

    /** @return list<string> */
    public function recurringTimes(string $hook, string $key): array
    {
        $recurring = array_filter($this->series($hook, $key), static fn (array $event): bool => !empty($event['schedule']));
        return array_map('strval', array_keys($recurring));
    }

    private function remove(string $time, string $hook, string $key): void
    {
        if (!$this->has($time, $hook, $key)) {
            return;
        }
        unset($this->value[$time][$hook][$key]);
        if ($this->value[$time][$hook] === []) {
            unset($this->value[$time][$hook]);
        }
        if ($this->value[$time] === []) {
            unset($this->value[$time]);
        }
    }
}
