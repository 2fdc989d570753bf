<?php

declare(strict_types=1);

namespace QueuetyPoolCompanion;

/** Adds a test to Site Health: whether a pool serves the site, and what needs attention. */
final class SiteHealth
{
    private const TEST = 'queuety_pool';

    public static function install(): void
    {
        add_filter('site_status_tests', [self::class, 'addTest']);
    }

    /**
     * A plugin may show that screen to other roles. On a network, the pools are the business of its own administrators.
     *
     * @param mixed $tests
     * @return mixed
     */
    public static function addTest($tests)
    {
        if (is_array($tests) && current_user_can(is_multisite() ? 'manage_network' : 'manage_options')) {
            $tests['direct'][self::TEST] = ['label' => 'Background jobs', 'test' => [self::class, 'run']];
        }
        return $tests;
    }

    /** @return array<string, mixed> */
    public static function run(): array
    {
        $pools = Pools::serving();
        $concerns = Pools::concerns($pools);
        $description = '';
        foreach ($pools as $pool) {
            $state = $pool['state'] === 'ready' ? 'runs' : 'is not ready, and is meant to run';
            $description .= self::paragraph("The pool {$pool['machine']} $state these sources: " . implode(', ', $pool['sources'] ?? []) . '.');
        }
        foreach ($concerns as $text => $command) {
            $description .= '<p><strong>' . self::escape((string) $text) . '</strong><br><code>' . self::escape($command) . '</code></p>';
        }
        $pauses = Pools::pauses();
        if ($pools === []) {
            [$status, $label] = ['critical', "No pool is running this site's background jobs"];
            $description = "<p>Only WordPress's own runners can start them now.</p>"
                . '<p>On the server, <code>queuety-pool doctor</code> says how to start a pool.</p>';
        } elseif ($concerns !== []) {
            [$status, $label] = ['critical', 'Background jobs need attention'];
        } elseif ($pauses !== []) {
            [$status, $label] = ['recommended', 'Some background jobs are paused'];
        } else {
            [$status, $label] = ['good', 'queuety-pool runs the background jobs, and none is late or failing'];
        }
        if ($pauses !== []) {
            $description .= self::paragraph('Paused until they are resumed on the server: ' . implode('; ', $pauses) . '.');
        }
        return [
            'test' => self::TEST,
            'label' => $label,
            'status' => $status,
            'badge' => ['label' => 'queuety-pool', 'color' => 'blue'],
            'description' => $description,
            'actions' => '',
        ];
    }

    private static function paragraph(string $text): string
    {
        return '<p>' . self::escape($text) . '</p>';
    }

    /** esc_html() would leave the entities in a hook's name to be read as such. */
    private static function escape(string $text): string
    {
        return htmlspecialchars($text, ENT_QUOTES | ENT_SUBSTITUTE, 'UTF-8');
    }
}
