<?php

declare(strict_types=1);

namespace QueuetyPoolCompanion;

/**
 * What this request has been told of a site's events, which says what it means by a change. WordPress's cached copy
 * does not, since a write to any option may replace that between the request's look and its change.
 */
final class Knowledge
{
    /** A loop over a network must not keep a copy of each site's option. */
    private const MOST_SITES = 8;
    private const ANY_KEY = '*';

    /** @var array<string, self> By options table, with the last to be used at the end. */
    private static array $sites = [];

    /** The option as the request last read or wrote it whole. */
    public ?Events $whole = null;

    /** Its copy before its first change, which WordPress alone would have kept. */
    private ?Events $loaded = null;

    /** @var array<string, array<string, array<int|string, array<string, mixed>>>> The series that it has since looked up or changed. */
    private array $series = [];

    public static function ofSite(): self
    {
        $table = $GLOBALS['wpdb']->options;
        $site = self::$sites[$table] ?? new self();
        unset(self::$sites[$table]);
        self::$sites = array_slice(self::$sites, 1 - self::MOST_SITES) + [$table => $site];
        return $site;
    }

    public function learnAll(Events $events): void
    {
        $this->whole = $events;
        $this->series = [];
    }

    /** @param array<int|string, array<string, mixed>> $series */
    public function learn(string $hook, string $key, array $series): void
    {
        $this->series[$hook][$key] = $series;
    }

    public function learnThatHookIsGone(string $hook, Events $copy): void
    {
        $this->loaded ??= $copy;
        $this->series[$hook] = [self::ANY_KEY => []];
    }

    /** @return array<int|string, array<string, mixed>> */
    public function series(string $hook, string $key, Events $copy): array
    {
        $this->loaded ??= $copy;
        return $this->series[$hook][$key] ?? $this->series[$hook][self::ANY_KEY] ?? ($this->whole ?? $this->loaded)->series($hook, $key);
    }
}
