<?php

declare(strict_types=1);

namespace QueuetyPool;

/** Turns the forms of DB_HOST into what Go dials. */
final class Address
{
    /** @return array<string, mixed> */
    public static function describe(string $host, string $user, string $password, string $name, string $prefix): array
    {
        [$network, $address] = self::resolve(preg_replace('/^p:/', '', trim($host)));
        $tls = defined('MYSQL_CLIENT_FLAGS') && defined('MYSQLI_CLIENT_SSL') && (MYSQL_CLIENT_FLAGS & MYSQLI_CLIENT_SSL) !== 0;
        // A login is bytes, which JSON carries only as base64.
        return ['user' => base64_encode($user), 'password' => base64_encode($password)] + compact('network', 'address', 'name', 'prefix', 'tls');
    }

    /** @return array{string, string} */
    private static function resolve(string $host): array
    {
        $socket = strstr($host, '/') ?: null;
        $host = rtrim($socket === null ? $host : strstr($host, '/', true), ':');
        $host = $host === '' && $socket === null ? (string) ini_get('mysqli.default_host') : $host;
        $port = null;
        if (preg_match('/^(\[.*\]|[^:]*):(\d+)$/', $host, $parts) === 1) {
            [, $host, $port] = $parts;
        }
        // PHP takes "localhost" to mean the socket, whatever the port.
        if ($host === '' || strtolower($host) === 'localhost') {
            $default = ini_get('mysqli.default_socket') ?: ini_get('pdo_mysql.default_socket') ?: '/tmp/mysql.sock';
            return ['unix', $socket ?? $default];
        }
        if (str_contains($host, ':') && $host[0] !== '[') {
            $host = "[$host]";
        }
        return ['tcp', $host . ':' . ((int) $port ?: ini_get('mysqli.default_port') ?: 3306)];
    }
}
