<?php

declare(strict_types=1);

namespace QueuetyPool;

use Closure;

/**
 * Reads and changes a value of the cron option, which has its events by time, then hook, then a hash of the arguments.
 *
 * @phpstan-type Entry array{name: string, time: int|string, hook: string, key: string, event: array<mixed>} The name stands for hook and arguments.
 */
final class CronEvents
{
    /**
     * @param array<mixed> $option
     * @return array<string, Entry> By an id, which is the time and the name.
     */
    public static function of(array $option): array
    {
        return self::where($option, static fn (): bool => true);
    }

    /**
     * An option may have tens of thousands, so this makes an entry only of those that are wanted.
     *
     * @param array<mixed> $option
     * @param Closure(array<mixed>, int|string): bool $isWanted Gets each event and its hook.
     * @return array<string, Entry>
     */
    public static function where(array $option, Closure $isWanted): array
    {
        $entries = [];
        foreach ($option as $time => $hooks) {
            foreach (\is_array($hooks) ? $hooks : [] as $hook => $events) {
                foreach ((array) $events as $key => $event) {
                    if (\is_array($event) && \is_array($event['args'] ?? null) && $isWanted($event, $hook)) {
                        $name = "$key $hook";
                        $entries["$time $name"] = ['name' => $name, 'event' => $event, 'time' => $time, 'hook' => "$hook", 'key' => "$key"];
                    }
                }
            }
        }
        return $entries;
    }

    /**
     * @param array<mixed> $option
     * @param array<mixed> $other
     * @return array<string, Entry> Those that the other lacks.
     */
    public static function onlyIn(array $option, array $other): array
    {
        $rest = [];
        foreach ($option as $time => $hooks) {
            $hasChanged = $hooks !== ($other[$time] ?? null) && \is_array($hooks);
            foreach ($hasChanged ? $hooks : [] as $hook => $events) {
                $rest[$time][$hook] = array_diff_key((array) $events, (array) ($other[$time][$hook] ?? []));
            }
        }
        return self::of($rest);
    }

    /**
     * @param array<mixed> $option
     * @param array<Entry> $entries
     * @return array<mixed>
     */
    public static function with(array $option, array $entries): array
    {
        $times = count($option);
        foreach ($entries as ['time' => $time, 'hook' => $hook, 'key' => $key, 'event' => $event]) {
            $option[$time][$hook][$key] = $event;
        }
        if (count($option) > $times) {
            uksort($option, 'strnatcasecmp'); // WordPress's order
        }
        return $option;
    }

    /**
     * @param array<mixed> $option
     * @param array<Entry> $entries It must have them.
     * @return array<mixed>
     */
    public static function without(array $option, array $entries): array
    {
        foreach ($entries as ['time' => $time, 'hook' => $hook, 'key' => $key]) {
            unset($option[$time][$hook][$key]);
            $option[$time] = array_filter($option[$time]);
            if ($option[$time] === []) {
                unset($option[$time]);
            }
        }
        return $option;
    }

    /**
     * Whether they would be stored alike. Only arguments that are objects need the text to tell.
     *
     * @param array<mixed> $option
     */
    public static function areAlike(array $option, mixed $other): bool
    {
        $mayBeAlike = is_array($other) && self::onlyIn($option, $other) === [] && self::onlyIn($other, $option) === [];
        return $mayBeAlike && serialize($option) === serialize($other);
    }

    /**
     * A process without the plugins lacks the classes in some events' arguments, and would store those damaged.
     *
     * @throws FailedStatement
     */
    public static function unserialize(?string $text): mixed
    {
        $value = maybe_unserialize($text);
        if (!did_action('plugins_loaded') && is_array($value) && serialize($value) !== $text) {
            throw new FailedStatement("an event's arguments cannot be stored again without the plugins");
        }
        return $value;
    }
}
