<?php

declare(strict_types=1);

namespace QueuetyPool;

/** Makes error text fit for the plugin's columns. */
final class Text
{
    private const LIMIT = 60_000;
    private const CUT = ' [cut: too long]';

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
