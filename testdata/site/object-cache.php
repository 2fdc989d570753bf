<?php

// A persistent object cache. Its entries are files while there is a folder "cache", and else last as long as the process.
// The name of each entry that is set is added to the file "cached".
// phpcs:disable PSR1.Classes.ClassDeclaration.MissingNamespace -- WordPress calls these functions by their global names

declare(strict_types=1);

final class FileCache
{
    /** @var array<string, string> */
    public static array $unshared = [];
    public static int $blog = 1;

    public static function path(int|string $key, string $group): string
    {
        return getenv('LEDGER_DIR') . '/cache/' . self::$blog . '-' . rawurlencode("$group-$key");
    }
}

function wp_cache_init(): void
{
    FileCache::$blog = (int) ($GLOBALS['blog_id'] ?? 1);
}

function wp_cache_switch_to_blog(int|string $blog): void
{
    FileCache::$blog = (int) $blog;
}

function wp_cache_get(int|string $key, string $group = '', bool $force = false, mixed &$found = null): mixed
{
    $path = FileCache::path($key, $group);
    $text = is_dir(dirname($path)) ? @file_get_contents($path) : FileCache::$unshared[$path] ?? false;
    $found = $text !== false;
    return $found ? unserialize($text) : false;
}

function wp_cache_set(int|string $key, mixed $value, string $group = ''): bool
{
    $path = FileCache::path($key, $group);
    file_put_contents(getenv('LEDGER_DIR') . '/cached', basename($path) . "\n", FILE_APPEND);
    FileCache::$unshared[$path] = serialize($value);
    $draft = $path . getmypid();
    return !is_dir(dirname($path)) || (file_put_contents($draft, serialize($value)) && rename($draft, $path));
}

function wp_cache_add(int|string $key, mixed $value, string $group = ''): bool
{
    return wp_cache_get($key, $group) === false && wp_cache_set($key, $value, $group);
}

function wp_cache_delete(int|string $key, string $group = ''): bool
{
    unset(FileCache::$unshared[FileCache::path($key, $group)]);
    return @unlink(FileCache::path($key, $group));
}

function wp_cache_add_non_persistent_groups(): void
{
}

function wp_cache_add_global_groups(): void
{
}

function wp_cache_close(): void
{
}
