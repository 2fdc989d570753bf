<?php

declare(strict_types=1);

namespace QueuetyPool\Hooks;

use QueuetyPool\JobStart;

/** Keeps an event from being lost if PHP dies between taking it out of the option and its first callback. */
final class TakenEvent
{
    /** Longer arguments would not fit in a message. */
    private const LONGEST_ARGS = 2 << 20;

    /**
     * Leaves the arguments with Go. It must be called before the taking is committed.
     *
     * @param array<string, mixed>|null $event
     * @return array<string, mixed>|null The same.
     */
    public static function announce(?array $event): ?array
    {
        $args = $event === null ? null : serialize($event['args']);
        if ($args !== null && strlen($args) <= self::LONGEST_ARGS) {
            JobStart::announce(undo: base64_encode($args));
        }
        return $event;
    }

    /**
     * It becomes an extra run, since the next run of a recurring one was scheduled as it was taken.
     * The last parameters are the keys under which the option had it.
     */
    public static function putBack(string $encodedArgs, string $time, string $hook, string $args): void
    {
        ExtraRun::schedule(unserialize(base64_decode($encodedArgs)), $time, $hook, $args);
    }
}
