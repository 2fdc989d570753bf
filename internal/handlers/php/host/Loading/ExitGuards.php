<?php

declare(strict_types=1);

namespace QueuetyPool\Loading;

use RuntimeException;

/** Has WordPress throw where it would print a page and exit, so that the cause is known. */
final class ExitGuards
{
    private static ?string $lastDeath = null;

    /** Code calls wp_die() where it cannot go on, so no other job may follow in the process, even if the exception was caught. */
    public static function lastDeath(): ?string
    {
        return self::$lastDeath;
    }

    public static function install(SiteSelection $selection): void
    {
        $hooks = [
            'wp_die_handler' => static fn (): callable => self::throwForWpDie(...),
            'wp_fatal_error_handler_enabled' => self::keepFatalErrorHandlerOut(...),
            'ms_site_not_found' => $selection->refuseAsUnknown(...),
            'ms_network_not_found' => $selection->refuseAsUnknown(...),
            'wp_redirect' => self::throwForRedirectToInstaller(...),
        ];
        foreach ($hooks as $name => $callback) {
            EarlyHook::add($name, $callback, PHP_INT_MAX);
        }
    }

    private static function throwForWpDie(mixed $message = ''): never
    {
        $html = match (true) {
            is_wp_error($message) => $message->get_error_message(),
            is_scalar($message) => (string) $message,
            default => '',
        };
        self::$lastDeath = 'wp_die(): ' . trim(preg_replace('/\s+/', ' ', strip_tags($html)));
        throw new RuntimeException(self::$lastDeath);
    }

    /**
     * The host reports a fatal error itself. WordPress asks this once before any plugin loads, to decide whether to set
     * its handler. It asks again later for other features, such as recovery mode, and those get the site's own answer.
     */
    private static function keepFatalErrorHandlerOut(mixed $enabled): bool
    {
        $handlerHasBeenLeftOut = did_action('muplugins_loaded') > 0;
        return $enabled && $handlerHasBeenLeftOut;
    }

    private static function throwForRedirectToInstaller(mixed $location): mixed
    {
        $isNotInstalled = !did_action('wp_loaded') && str_ends_with("$location", '/install.php');
        if ($isNotInstalled) {
            throw new RuntimeException('WordPress is not installed');
        }
        return $location;
    }
}
