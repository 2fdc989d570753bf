<?php

declare(strict_types=1);

namespace QueuetyPool;

/**
 * Makes WordPress behave as it does under WP-CLI, which is where handlers were written and tried.
 * The priorities are WP-CLI's, so that a plugin's own filter outranks the same ones as there.
 */
final class CommandLine
{
    public static function beforeLoad(): void
    {
        Hook::afterConfig(self::sendErrorsToStandardError(...));
        Hook::add('enable_loading_advanced_cache_dropin', static fn (): bool => false);
        // A site that is archived, deleted or marked as spam still has its jobs run.
        Hook::add('ms_site_check', static fn (): bool => true);
        Hook::add('wp_mail_from', self::completeSender(...));
        Hook::add('home_url', self::storedUrl('home'), priority: 0, arguments: 4);
        Hook::add('site_url', self::storedUrl('siteurl'), priority: 0, arguments: 4);
    }

    public static function afterLoad(): void
    {
        // Only now, since plugins set it as they load. The pool's own guard is the limit.
        ini_set('memory_limit', '-1');
        // WordPress would ask for an FTP login wherever its files have another owner than this process.
        add_filter('filesystem_method', static fn (): string => 'direct', 99);
    }

    /**
     * WooCommerce loads its gateways and mailer on first use, and under WP-CLI that is at the start. Until then their
     * hooks are missing: an order's mail has no bank details, and a paid order gets the wrong status.
     */
    public static function readyWooCommerce(): void
    {
        if (did_action('woocommerce_init') > 0 && function_exists('WC')) {
            WC()->payment_gateways();
            WC()->mailer();
        }
    }

    /** Keeps PHP's warnings out of what a job captures with ob_start(), such as the body of a mail. */
    private static function sendErrorsToStandardError(): bool
    {
        wp_debug_mode(); // first, since WP_DEBUG sets display_errors too
        $loggedThereAlready = ini_get('log_errors') && ini_get('error_log') === '';
        ini_set('display_errors', $loggedThereAlready ? '0' : 'stderr');
        return false;
    }

    /** WordPress leaves the sender's domain empty where the home URL has no host. */
    private static function completeSender(mixed $sender): mixed
    {
        if ($sender !== 'wordpress@') {
            return $sender;
        }
        return $sender . preg_replace('/^www\./', '', strtolower(Request::parse(site_url())['host'] ?? ''));
    }

    /** A filter that gives a URL the scheme that is stored, where WordPress would take that of the request. */
    private static function storedUrl(string $option): callable
    {
        return static function (mixed $url, mixed $path = '', mixed $scheme = null, mixed $blog = null) use ($option): mixed {
            $base = $blog && is_multisite() ? get_blog_option($blog, $option) : get_option($option);
            return $path && is_string($path) ? "$base/" . ltrim($path, '/') : $base;
        };
    }
}
