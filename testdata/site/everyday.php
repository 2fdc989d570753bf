<?php

// What real jobs do with WordPress. Each leaves rows or files, for a test to compare between two workers.

declare(strict_types=1);

namespace Probe\Everyday;

use Closure;
use RuntimeException;

const EMBEDS = '<!-- wp:html --><iframe src="https://maps.site.test/shop"></iframe><form action="/join"><input name="mail"></form>'
    . '<script>track(1 < 2)</script><!-- /wp:html -->'
    . "\n\n[embed]https://video.site.test/1[/embed] R&D";

function keep(string $name, mixed $value): void
{
    if (is_wp_error($value)) {
        throw new RuntimeException("$name: {$value->get_error_message()}");
    }
    update_option("kept_$name", $value);
}

function save_posts(): void
{
    $id = wp_insert_post(['post_title' => 'Find <u>us</u>', 'post_content' => EMBEDS, 'post_excerpt' => EMBEDS, 'post_status' => 'publish'], true);
    keep('post', wp_update_post(['ID' => $id, 'post_title' => 'Visit <u>us</u>'], true));
    update_post_meta($id, 'footnotes', '[{"id":"a","content":"<iframe></iframe>"}]');
    wp_set_object_terms($id, 'R&D', 'post_tag');
    keep('styled', wp_insert_post(['post_content' => '<!-- wp:group {"style":{"css":"color:red"}} --><div></div><!-- /wp:group -->'], true));
    $comment = ['comment_author' => 'Shop', 'comment_author_email' => 'shop@site.test', 'comment_author_url' => '', 'comment_agent' => 'test'];
    keep('comment', wp_new_comment($comment + ['comment_post_ID' => $id, 'comment_content' => EMBEDS], true));
}

function sideload(string $url): void
{
    add_filter('http_request_host_is_external', '__return_true');
    add_filter('http_allowed_safe_ports', static fn (): array => [parse_url($url, PHP_URL_PORT)]);
    $id = media_sideload_image($url, 0, 'A picture', 'id');
    keep('attachment', $id);
    $editor = wp_get_image_editor(get_attached_file($id));
    keep('resized', $editor->resize(120, 90, true));
    keep('small', $editor->save());
    keep('image', wp_get_attachment_image($id, 'medium'));
}

function send_mail(): void
{
    keep('sent', wp_mail('buyer@site.test', 'Your order', 'See ' . home_url('/orders/1') . ' or ' . wp_login_url()));
    // A warning must not end up in a template's output.
    ob_start();
    echo 'Dear ', [][0] ?: 'customer';
    keep('rendered', wp_mail('buyer@site.test', 'Thanks', ob_get_clean(), ['Content-Type: text/html']));
}

function build_urls(): void
{
    keep('urls', [
        home_url(), home_url('/a'), home_url('a', 'relative'), home_url('a', 'http'), site_url('b'), site_url('b', 'login'),
        get_home_url(1, 'c'), get_site_url(1, 'c'), admin_url('d'), includes_url('e'), content_url('f'), plugins_url('g'),
        network_home_url('h'), network_admin_url(), rest_url('i'), get_permalink(1), wp_upload_dir()['url'], wp_lostpassword_url(),
        add_query_arg('j', '1'), is_ssl(),
    ]);
}

function write_files(): void
{
    keep('filesystem', [get_filesystem_method(), WP_Filesystem()]);
    $GLOBALS['wp_filesystem']->mkdir(WP_CONTENT_DIR . '/exports');
    $GLOBALS['wp_filesystem']->put_contents(WP_CONTENT_DIR . '/exports/orders.csv', "id\n1\n");
    keep('upload', wp_upload_bits('report.txt', null, 'report'));
    $scratch = wp_tempnam();
    file_put_contents($scratch, 'relative');
    rename($scratch, 'relative.txt');
    file_put_contents("{$_SERVER['DOCUMENT_ROOT']}/sitemap.xml", date('e') . strlen(str_repeat('x', 150 << 20)));
}

/** Within one job, a change of user filters HTML under either worker. */
function save_as_a_visitor(): void
{
    wp_set_current_user(1);
    wp_set_current_user(0);
    keep('filtered', wp_insert_post(['post_title' => 'Filtered', 'post_content' => EMBEDS], true));
}

function describe_surroundings(string $file): void
{
    file_put_contents($file, json_encode(pairs(surroundings()), JSON_UNESCAPED_SLASHES));
}

/** @return array<string, array<string, mixed>> All that a job can see of its process, by kind. */
function surroundings(): array
{
    $seen = [
        'server' => server_variables(),
        'ini' => ini_get_all(null, false),
        'constant' => get_defined_constants(true)['user'],
        // Whether a boot refreshes a transient is chance.
        'fired' => array_fill_keys(preg_grep('/option|transient/', array_keys($GLOBALS['wp_actions']), PREG_GREP_INVERT), true),
        'included' => array_fill_keys(preg_grep('~/wp-(admin|content)/~', get_included_files()), true),
        'process' => [
            'directory' => getcwd(), 'umask' => umask(), 'zone' => date_default_timezone_get(), 'errors' => error_reporting(),
            'user' => get_current_user_id(), 'blog' => get_current_blog_id(), 'admin' => is_admin(), 'cron' => wp_doing_cron(),
            'page' => $GLOBALS['pagenow'], 'theme' => get_stylesheet_directory(), 'plugins' => get_option('active_plugins'),
        ],
    ];
    foreach ($GLOBALS['wp_filter'] as $name => $hook) {
        foreach ($hook->callbacks as $priority => $callbacks) {
            foreach (array_count_values(array_map(name_of(...), array_column($callbacks, 'function'))) as $callback => $count) {
                $seen['hook']["$name $priority $callback"] = $count;
            }
        }
    }
    return $seen;
}

/** @return array<string, mixed> Those that do not come from the environment. */
function server_variables(): array
{
    return array_filter($_SERVER, static fn (string $name): bool => getenv($name, local_only: true) === false, ARRAY_FILTER_USE_KEY);
}

/**
 * @param array<string, array<string, mixed>> $seen
 * @return array<string, string> Each value as JSON, under its kind and name.
 */
function pairs(array $seen): array
{
    $pairs = [];
    foreach ($seen as $kind => $values) {
        foreach ($values as $name => $value) {
            $pairs["$kind $name"] = json_encode($value, JSON_UNESCAPED_SLASHES | JSON_PARTIAL_OUTPUT_ON_ERROR);
        }
    }
    return $pairs;
}

function name_of(mixed $callback): string
{
    is_callable($callback, true, $name);
    return $callback instanceof Closure ? 'closure' : $name;
}
