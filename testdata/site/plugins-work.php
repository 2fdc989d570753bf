<?php

// Gives real plugins work for their background jobs, and reads its results.

declare(strict_types=1);

namespace Probe\Plugins;

use BackWPup_Job;
use BackWPup_Option;
use MailPoet\API\API;
use MailPoet\API\JSON\v1\SendingQueue;
use MailPoet\DI\ContainerWrapper;
use MailPoet\Newsletter\NewsletterSaveController;
use MailPoet\Settings\SettingsController;
use RuntimeException;
use WC_Order;
use WC_Product_Simple;
use WC_Webhook;
use WP_Session_Tokens;
use ZipArchive;

require_once ABSPATH . 'wp-admin/includes/admin.php';

function must(mixed $result): mixed
{
    if ($result === false || is_wp_error($result)) {
        throw new RuntimeException($result ? $result->get_error_message() : 'a step has failed');
    }
    return $result;
}

/** Notes the plugin's file and version in the file "activated". */
function activate(string $folder): void
{
    $plugins = get_plugins("/$folder");
    $file = "$folder/" . array_key_first($plugins);
    wp_set_current_user(1);
    ob_start();
    $result = activate_plugin($file);
    ob_end_clean();
    // A plugin that prints something is active all the same.
    if ($result?->get_error_code() !== 'unexpected_output') {
        must($result);
    }
    file_put_contents(ABSPATH . 'activated', "$file " . reset($plugins)['Version'] . "\n", FILE_APPEND);
}

/** Many plugins finish their installation, and schedule their work, only on an admin page. */
function visit_dashboard(): void
{
    $until = time() + HOUR_IN_SECONDS;
    $token = WP_Session_Tokens::get_instance(1)->create($until);
    $cookies = [
        SECURE_AUTH_COOKIE => wp_generate_auth_cookie(1, $until, 'secure_auth', $token),
        LOGGED_IN_COOKIE => wp_generate_auth_cookie(1, $until, 'logged_in', $token),
    ];
    echo wp_remote_retrieve_response_code(must(wp_remote_get(admin_url(), ['cookies' => $cookies, 'timeout' => 300, 'redirection' => 0])));
}

function adjust_settings(): void
{
    // Broken Link Checker would rest while the machine is busy.
    $options = json_decode(get_option('wsblc_options', 'null'), true);
    if ($options !== null) {
        update_option('wsblc_options', json_encode(['enable_load_limit' => false] + $options));
    }
    foreach (class_exists(BackWPup_Option::class) ? BackWPup_Option::get_job_ids() : [] as $id) {
        keep_backup_small($id);
    }
}

/** All the plugins and WordPress itself would take minutes. */
function keep_backup_small(int $id): void
{
    BackWPup_Option::update($id, 'backupplugins', false);
    BackWPup_Option::update($id, 'backuprootexcludedirs', ['wp-admin', 'wp-includes']);
}

/** Prints its URL on the site. */
function add_picture(string $url): void
{
    add_filter('http_request_host_is_external', '__return_true');
    echo must(media_sideload_image($url, 0, 'A picture', 'src'));
}

/** Something for plugins of links and search engines to work on: a post whose time has come. */
function add_post(string $picture): void
{
    global $wpdb;
    $id = must(wp_insert_post([
        'post_title' => 'News', 'post_status' => 'future', 'post_date' => gmdate('Y-m-d H:i:s', time() + HOUR_IN_SECONDS),
        'post_content' => "<p><img src=\"$picture\"> <a href=\"" . home_url('/?p=1') . '">More</a></p>',
    ], true));
    $earlier = gmdate('Y-m-d H:i:s', time() - HOUR_IN_SECONDS);
    $wpdb->update($wpdb->posts, ['post_date' => $earlier, 'post_date_gmt' => $earlier], ['ID' => $id]);
}

/** Each keeps its turn, and has a second to itself, since the runners order the jobs of one second differently. */
function make_events_due(): void
{
    $all = [];
    foreach (_get_cron_array() as $hooks) {
        foreach ($hooks as $hook => $events) {
            foreach ($events as $key => $event) {
                $all[] = [$hook => [$key => $event]];
            }
        }
    }
    // The order of their times would depend on the date.
    usort($all, static fn (array $a, array $b): int => key($a) <=> key($b));
    // Site Health calls an event late after a quarter of an hour, which must not pass between two runners.
    $first = time() - HOUR_IN_SECONDS / 3;
    _set_cron_array(array_combine(range($first, $first + count($all) - 1), $all));
}

/** Otherwise the runner that comes first may find what has expired by the next one's turn. */
function forget_the_last_minutes(): void
{
    global $wpdb;
    delete_site_transient('update_core'); // WordPress checks only once in a minute
    $wpdb->query("UPDATE $wpdb->options SET option_value = 1
        WHERE option_name LIKE '%transient\_timeout\_%' AND option_value < UNIX_TIMESTAMP() + 15 * 60");
    delete_expired_transients();
}

function make_actions_due(): void
{
    global $wpdb;
    if (class_exists('ActionScheduler')) {
        $wpdb->query("UPDATE $wpdb->actionscheduler_actions SET scheduled_date_gmt = UTC_TIMESTAMP() - INTERVAL 1 HOUR + INTERVAL action_id SECOND
            WHERE status = 'pending'");
    }
}

function list_archives(string $pattern): void
{
    foreach (glob($pattern) as $file) {
        $archive = new ZipArchive();
        must($archive->open($file, ZipArchive::CHECKCONS) === true);
        for ($i = 0; $i < $archive->numFiles; $i++) {
            echo 'archived ', $archive->getNameIndex($i), "\n";
        }
    }
}

function start_updraftplus(): void
{
    update_option('updraft_include_plugins', 0); // they would take minutes
    must(wp_schedule_single_event(time(), 'updraft_backup_all'));
}

function report_updraftplus(): void
{
    $last = get_option('updraft_last_backup');
    echo 'success ', json_encode($last['success'] ?? null), ', errors ', json_encode($last['errors'] ?? null), "\n";
    list_archives(WP_CONTENT_DIR . '/updraft/*.zip');
    foreach (glob(WP_CONTENT_DIR . '/updraft/*-db.gz') as $dump) {
        list_tables(file_get_contents("compress.zlib://$dump"));
    }
}

function list_tables(string $dump): void
{
    preg_match_all('/^CREATE TABLE `(\w+)`/m', $dump, $tables);
    foreach ($tables[1] as $table) {
        echo "dumped $table\n";
    }
}

function start_backwpup(): void
{
    $id = BackWPup_Option::next_job_id();
    update_site_option('backwpup_archiveformat', '.zip');
    $job = [
        'jobid' => $id, 'name' => 'Compared', 'type' => ['DBDUMP', 'FILE'], 'activetype' => 'wpcron', 'destinations' => ['FOLDER'],
        'archiveformat' => '.zip', 'backupdir' => WP_CONTENT_DIR . '/compared-backups/',
    ];
    foreach ($job as $name => $value) {
        BackWPup_Option::update($id, $name, $value);
    }
    keep_backup_small($id);
    update_option('compared_job', $id);
    must(wp_schedule_single_event(time(), 'backwpup_cron', ['arg' => $id]));
}

function report_backwpup(): void
{
    $log = BackWPup_Option::get((int) get_option('compared_job'), 'logfile');
    $header = BackWPup_Job::read_logheader(is_file($log) ? $log : "$log.gz");
    echo "errors {$header['errors']}, warnings {$header['warnings']}\n";
    list_archives(WP_CONTENT_DIR . '/compared-backups/*.zip');
    foreach (glob(WP_CONTENT_DIR . '/compared-backups/*.zip') as $archive) {
        list_tables(file_get_contents("zip://$archive#" . DB_NAME . '.sql'));
    }
}

function start_newsletter(): void
{
    $services = ContainerWrapper::getInstance();
    $settings = $services->get(SettingsController::class);
    $settings->set('sender', ['name' => 'Shop', 'address' => 'shop@example.test']);
    $settings->set('signup_confirmation.enabled', false);
    $list = API::MP('v1')->addList(['name' => 'Readers'])['id'];
    foreach (['one', 'two'] as $reader) {
        API::MP('v1')->addSubscriber(['email' => "$reader@site.test"], [$list], ['skip_subscriber_notification' => true]);
    }
    $box = static fn (string $way, array $block): array => [
        'type' => 'container', 'orientation' => $way, 'styles' => ['block' => ['backgroundColor' => 'transparent']], 'blocks' => [$block],
    ];
    $text = ['type' => 'text', 'text' => '<p>Dear [subscriber:email], see [site:homepage_link].</p>'];
    $letter = $services->get(NewsletterSaveController::class)->save([
        'type' => 'standard', 'subject' => 'Our news', 'sender_name' => 'Shop', 'sender_address' => 'shop@example.test',
        'segments' => [['id' => $list]],
        'body' => json_encode(['content' => $box('vertical', $box('horizontal', $box('vertical', $text)))]),
    ]);
    // It would ask the web server to begin at once, before either runner has its turn.
    add_filter('pre_http_request', static fn (): array => ['response' => ['code' => 200], 'body' => '']);
    $response = $services->get(SendingQueue::class)->add(['newsletter_id' => $letter->getId()]);
    if ($response->status !== 200) {
        throw new RuntimeException(json_encode($response->getData()));
    }
}

function report_newsletter(): void
{
    global $wpdb;
    echo 'status ', $wpdb->get_var("SELECT status FROM {$wpdb->prefix}mailpoet_newsletters WHERE subject = 'Our news'"), "\n";
}

/** An action takes the payment, as a renewal does. */
function start_order(string $receiverUrl): void
{
    $product = new WC_Product_Simple();
    $product->set_props(['name' => 'Mug', 'regular_price' => '10', 'manage_stock' => true, 'stock_quantity' => 5]);
    $product->set_image_id(array_key_first(get_children(['post_type' => 'attachment', 'post_mime_type' => 'image'])));
    $product->save();
    $order = new WC_Order();
    $order->add_product($product);
    $order->set_props(['billing_email' => 'buyer@site.test', 'billing_first_name' => 'Zoë']);
    $order->calculate_totals();
    update_option('compared_order', $order->get_id());
    $webhook = new WC_Webhook();
    $webhook->set_props(['name' => 'Orders', 'user_id' => 1, 'topic' => 'order.updated', 'delivery_url' => $receiverUrl, 'status' => 'active']);
    $webhook->set_secret('secret');
    $webhook->save();
    as_enqueue_async_action('probe', ["wc_get_order({$order->get_id()})->payment_complete('paid');"]);
}

function report_order(): void
{
    $order = wc_get_order(get_option('compared_order'));
    echo 'status ', $order->get_status(), ', stock ', current($order->get_items())->get_product()->get_stock_quantity(), "\n";
}

function start_update(string $slug, string $mockUrl): void
{
    must(activate_plugin("$slug/$slug.php"));
    update_option('mock_directory', $mockUrl);
    update_site_option('auto_update_plugins', ["$slug/$slug.php"]);
    delete_site_transient('update_plugins');
    must(wp_schedule_single_event(time(), 'wp_maybe_auto_update'));
}

function report_update(string $slug): void
{
    $version = get_plugins()["$slug/$slug.php"]['Version'] ?? 'none';
    echo "version $version, active ", json_encode(is_plugin_active("$slug/$slug.php")), ', maintenance ', json_encode(wp_is_maintenance_mode()), "\n";
}
