<?php

declare(strict_types=1);

namespace QueuetyPool;

use QueuetyPool\Plugin\Plugin;
use Throwable;

/** The life of the process: boot, serve requests, and say why if it dies. */
final class Runner
{
    private const FATAL = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR;

    private ?Plugin $plugin = null;
    private bool $finished = false;
    private readonly int $pid;

    /** Freed at shutdown, so that running out of memory can still be reported. */
    private ?string $reserve;

    public function __construct(private readonly Channel $channel, public readonly Site $site)
    {
        $this->pid = self::currentPid();
        $this->reserve = str_repeat(' ', 256 << 10);
        class_exists(Text::class);
        register_shutdown_function($this->lastWords(...));
        date_default_timezone_set('UTC');
        // Without pcntl these signals stay blocked, as the process was started.
        if (function_exists('pcntl_signal')) {
            foreach ([SIGTERM, SIGINT, SIGQUIT, SIGHUP] as $signal) {
                pcntl_signal($signal, SIG_IGN);
            }
            pcntl_async_signals(true); // lets the plugin's Timeout middleware fire
        }
    }

    public function greet(): void
    {
        $this->site->verify();
        $plugin = new Plugin($this->channel);
        $this->channel->send(['hello' => [
            'adapter' => $plugin->report(),
            'constants' => (object) $this->site->constants(),
            'php_version' => PHP_VERSION,
            'site_in_network' => Selection::siteInNetwork(),
            'heap' => memory_get_usage(true),
        ]]);
        $this->plugin = $plugin;
    }

    public function abandonBoot(Throwable $error): never
    {
        $this->reportBootFailure($error->getMessage(), $error instanceof Refusal);
        exit(1);
    }

    public function serve(): void
    {
        while (($request = $this->channel->receive()) !== null) {
            $reply = $this->plugin->handle($request);
            unset($request);
            $this->channel->send(['reply' => $reply + ['heap' => memory_get_usage(true)]]);
        }
        $this->finished = true;
    }

    private function reportBootFailure(string $why, bool $refused): void
    {
        $this->finished = true;
        if ($this->site->lacksConfig()) {
            $why = 'there is no wp-config.php in ' . ABSPATH . ' or in the directory above it';
        }
        $this->channel->send(['boot_failed' => [
            'message' => Text::clean($refused ? $why : "the site did not load: $why"),
            'refused' => $refused,
            'database' => $this->site->database(),
        ]]);
    }

    /** Some hosts disable getmypid(). */
    private static function currentPid(): int
    {
        if (function_exists('getmypid')) {
            return getmypid();
        }
        clearstatcache(true); // a fork remembers where its parent's /proc/self led
        return (int) @file_get_contents('/proc/self/stat');
    }

    private function lastWords(): void
    {
        $this->reserve = null;
        if ($this->finished || self::currentPid() !== $this->pid) {
            return; // a process that a handler forked does not speak for the runner
        }
        ini_set('memory_limit', '-1');
        $error = error_get_last();
        $fatal = $error !== null && ($error['type'] & self::FATAL) !== 0;
        $why = $fatal ? "PHP fatal error: {$error['message']} in {$error['file']}:{$error['line']}" : 'exit() was called';
        if ($this->plugin === null) {
            $this->reportBootFailure($why, false);
            return;
        }
        $exhausted = $fatal && preg_match('/^(Allowed memory size|Out of memory)/', $error['message']) === 1;
        $this->channel->send(['dying' => [
            'message' => Text::clean($fatal ? $why : "$why during the job"),
            'class' => $exhausted ? 'OutOfMemory' : 'WorkerDied',
        ]]);
    }
}
