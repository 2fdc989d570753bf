<?php

declare(strict_types=1);

namespace QueuetyPool\Loading;

/**
 * Makes WordPress behave as it does under WP-CLI, which is where handlers were written and tried.
 * The priorities are WP-CLI's, so that a plugin's own filter outranks the same ones as there.
 */
final class LikeWpCli
{
    public static function beforeLoad(): void
    {
        EarlyHook::afterConfig(self::sendErrorsToStandardError(...));
        EarlyHook::add('enable_loading_advanced_cache_dropin', static fn (): bool => false);
        // A site that is archived, deleted or marked as spam still has its jobs run.
        EarlyHook::add('ms_site_check', static fn (): bool => true);
        EarlyHook::add('wp_mail_from', self::completeSender(...));
        EarlyHook::add('home_url', self::storedUrl('home'), priority: 0, arguments: 4);
        EarlyHook::add('site_url', self::storedUrl('siteurl'), priority: 0, arguments: 4);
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
        $hasWooCommerce = did_action('woocommerce_init') > 0 && function_exists('WC');
        if ($hasWooCommerce) {
            WC()->payment_gateways();
            WC()->mailer();
        }
    }

    /**
     * Keeps PHP's warnings out of what a job captures with ob_start(), such as the body of a mail.
     *
     * @return bool False, so that WordPress does not set up error reporting again.
     */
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
        return $sender . preg_replace('/^www\./', '', strtolower(WebRequest::parseUrl(site_url())['host'] ?? ''));
    }

    /** A filter that gives a URL the scheme that is stored, where WordPress would take that of the request. */
    private static function storedUrl(string $option): callable
    {
        return static function (mixed $url, mixed $path = '', mixed $scheme = null, mixed $blog = null) use ($option): mixed {
            $namesBlog = $blog && is_multisite();
            $base = $namesBlog ? get_blog_option($blog, $option) : get_option($option);
            $hasPath = $path && is_string($path);
            return $hasPath ? "$base/" . ltrim($path, '/') : $base;
        };
    }
}
