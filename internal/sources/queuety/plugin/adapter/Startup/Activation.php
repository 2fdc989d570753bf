<?php

declare(strict_types=1);

namespace QueuetyPool\Plugin\Startup;

use Queuety\Queuety;
use QueuetyPool\Refusal;
use QueuetyPool\Site;
use Throwable;

/** Refuses a site that has not loaded and initialised the plugin. */
final class Activation
{
    public static function check(Site $site): void
    {
        if (!class_exists(Queuety::class)) {
            throw new Refusal(self::whyPluginIsMissing($site) . self::otherSources($site));
        }
        try {
            Queuety::connection();
        } catch (Throwable) {
            throw new Refusal(
                'Queuety is loaded and not initialised: is the plugin active, or was Queuety::init() called?' . self::otherSources($site),
            );
        }
    }

    private static function otherSources(Site $site): string
    {
        $advice = '. For Action Scheduler and WP-Cron without it, give --sources=all, or --source=actions to a command on one job';
        return $site->bootstrapFile() === null ? $advice : '';
    }

    private static function whyPluginIsMissing(Site $site): string
    {
        $inactive = 'the Queuety plugin is not active on this site; activate it, and check that it has its autoloader';
        return match (true) {
            $site->bootstrapFile() !== null => "{$site->bootstrapFile()} did not load Queuety",
            $site->skipsPlugins() => "$inactive, and that skip-plugins in wp-cli.yml does not cover it",
            default => $inactive,
        };
    }
}
