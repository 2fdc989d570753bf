<?php

// An object cache in Redis. Like the common ones, it answers from the process's own copy of an entry unless it is forced not to.
// phpcs:disable PSR1.Classes.ClassDeclaration.MissingNamespace -- WordPress calls these functions by their global names

declare(strict_types=1);

final class RedisCache
{
    public static Redis $server;
    public static int $blog = 1;
    /** @var array<string, string> */
    public static array $copies = [];
    /** @var array<string, bool> */
    public static array $globalGroups = [];
    /** @var array<string, bool> */
    public static array $unsharedGroups = [];

    public static function name(int|string $key, string $group): string
    {
        return (isset(self::$globalGroups[$group]) ? 0 : self::$blog) . ':' . ($group ?: 'default') . ":$key";
    }

    /** @param list<string> $conditions Those of Redis's SET. */
    public static function store(int|string $key, mixed $value, string $group, int $seconds, array $conditions): bool
    {
        $name = self::name($key, $group);
        $options = $conditions + ($seconds > 0 ? ['ex' => $seconds] : []);
        $isStored = isset(self::$unsharedGroups[$group]) || self::$server->set($name, serialize($value), $options);
        if ($isStored) {
            self::$copies[$name] = serialize($value);
        }
        return $isStored;
    }
}

function wp_cache_init(): void
{
    RedisCache::$server = new Redis();
    RedisCache::$server->connect('127.0.0.1', WP_REDIS_PORT);
    RedisCache::$blog = (int) ($GLOBALS['blog_id'] ?? 1);
}

function wp_cache_switch_to_blog(int|string $blog): void
{
    RedisCache::$blog = (int) $blog;
}

function wp_cache_get(int|string $key, string $group = '', bool $force = false, mixed &$found = null): mixed
{
    $name = RedisCache::name($key, $group);
    $asksServer = !isset(RedisCache::$unsharedGroups[$group]) && ($force || !isset(RedisCache::$copies[$name]));
    $text = $asksServer ? RedisCache::$server->get($name) : RedisCache::$copies[$name] ?? false;
    $found = $text !== false;
    return $found ? unserialize(RedisCache::$copies[$name] = $text) : false;
}

function wp_cache_set(int|string $key, mixed $value, string $group = '', int $seconds = 0): bool
{
    return RedisCache::store($key, $value, $group, $seconds, []);
}

function wp_cache_add(int|string $key, mixed $value, string $group = '', int $seconds = 0): bool
{
    return !isset(RedisCache::$copies[RedisCache::name($key, $group)]) && RedisCache::store($key, $value, $group, $seconds, ['nx']);
}

function wp_cache_delete(int|string $key, string $group = ''): bool
{
    unset(RedisCache::$copies[RedisCache::name($key, $group)]);
    return RedisCache::$server->del(RedisCache::name($key, $group)) > 0;
}

function wp_cache_flush(): bool
{
    return wp_cache_flush_runtime() && RedisCache::$server->flushDB();
}

function wp_cache_flush_runtime(): bool
{
    RedisCache::$copies = [];
    return true;
}

function wp_cache_supports(string $feature): bool
{
    return $feature === 'flush_runtime';
}

/** @param list<string>|string $groups */
function wp_cache_add_non_persistent_groups(array|string $groups): void
{
    RedisCache::$unsharedGroups += array_fill_keys((array) $groups, true);
}

/** @param list<string>|string $groups */
function wp_cache_add_global_groups(array|string $groups): void
{
    RedisCache::$globalGroups += array_fill_keys((array) $groups, true);
}

function wp_cache_close(): bool
{
    return true;
}
