<?php

// A must-use plugin for the benchmark's shop, which leaves its webhooks, mails and Analytics imports to Action Scheduler.

declare(strict_types=1);

namespace Bench;

add_filter('woocommerce_defer_transactional_emails', '__return_true');
add_filter('pre_option_woocommerce_analytics_scheduled_import', static fn (): string => 'no');
add_action('wp_mail_succeeded', static fn () => file_put_contents(getenv('LEDGER_DIR') . '/mails', "\n", FILE_APPEND));

// The site's own runner gets no pause: it is due again whenever wp-cron.php is requested.
if (PHP_SAPI !== 'cli') {
    add_filter('cron_schedules', static fn (array $all): array => ['every_minute' => ['interval' => 1, 'display' => '']] + $all, PHP_INT_MAX);
}

function add_webhook(string $url): void
{
    $webhook = new \WC_Webhook();
    $webhook->set_props(['topic' => 'order.created', 'status' => 'active', 'user_id' => 1, 'delivery_url' => $url, 'pending_delivery' => false]);
    $webhook->save();
}

/** Each is paid, and has two products. */
function add_orders(int $count): void
{
    $products = array_map(static function (int $price): \WC_Product {
        $product = new \WC_Product_Simple();
        $product->set_props(['name' => "Product $price", 'regular_price' => $price]);
        $product->save();
        return $product;
    }, range(1, 10));
    for ($i = 0; $i < $count; $i++) {
        $order = new \WC_Order();
        $order->set_address(['first_name' => 'Customer', 'last_name' => "$i", 'email' => "customer$i@example.test", 'country' => 'US']);
        $order->add_product($products[$i % 10]);
        $order->add_product($products[($i + 3) % 10], 2);
        $order->calculate_totals();
        $order->payment_complete();
        do_action('shutdown'); // as at the end of its request, which queues its webhook and mails
        $GLOBALS['wc_queued_webhooks'] = [];
    }
}
