<?php

declare(strict_types=1);

namespace QueuetyPool;

/** Makes error text fit for the plugin's columns. */
final class Text
{
    private const LIMIT = 60_000;
    private const CUT = ' [cut: too long]';

    /** What is replaced, by how often the tables have refused a text: nothing, what utf8mb3 lacks, and all but ASCII. */
    private const NARROWING = [null, ['/[\x{10000}-\x{10FFFF}]/u', "\u{FFFD}"], ['/[^\x00-\x7F]/u', '?']];

    private static int $refusals = 0;

    /** Makes storable() plainer from now on, and returns whether it could. */
    public static function narrow(): bool
    {
        $could = self::$refusals < count(self::NARROWING) - 1;
        self::$refusals += (int) $could;
        return $could;
    }

    /** Is clean(), for a text that PHP writes itself. */
    public static function storable(string $text): string
    {
        $narrowing = self::NARROWING[self::$refusals];
        return $narrowing === null ? self::clean($text) : preg_replace($narrowing[0], $narrowing[1], self::clean($text));
    }

    public static function clean(string $text): string
    {
        $valid = json_decode(json_encode(substr($text, 0, self::LIMIT + 4), JSON_INVALID_UTF8_SUBSTITUTE));
        if (strlen($valid) <= self::LIMIT) {
            return $valid;
        }
        $start = substr($valid, 0, self::LIMIT - strlen(self::CUT));
        return json_decode(json_encode($start, JSON_INVALID_UTF8_IGNORE)) . self::CUT;
    }
}
