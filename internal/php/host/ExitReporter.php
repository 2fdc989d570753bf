<?php

declare(strict_types=1);

namespace QueuetyPool;

use Error;
use QueuetyPool\Leftovers\PhpSettings;
use QueuetyPool\Loading\ExitGuards;
use QueuetyPool\Loading\OtherAddress;
use Throwable;

/** Tells Go why the process ends, unless Go has asked it to: a site that does not load, a fatal error, or exit(). */
final class ExitReporter
{
    private const FATAL_ERRORS = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR;
    private const SPARE_BYTES = 256 << 10;
    private const EXITED = 'exit() was called';

    private readonly ExitSignal $exitSignal;

    /** Null while the site boots. */
    private ?Cleanup $cleanup = null;

    private bool $exitIsExpected = false;

    /** Set where the boot only goes as far as to find the site's address. Nothing of the site may run after that. */
    private bool $skipsShutdown = false;

    /** Freed at shutdown, so that there is room to report that memory has run out. */
    private ?string $spareMemory;

    public function __construct(private readonly Channel $channel, private readonly Site $site)
    {
        $this->exitSignal = new ExitSignal($channel);
        $this->spareMemory = str_repeat(' ', self::SPARE_BYTES);
        array_map(class_exists(...), [ErrorText::class, PhpSettings::class]); // loads them now, while there is memory to compile them
        register_shutdown_function($this->reportUnexpectedExit(...));
    }

    /** From now on, a death is the failure of a job, and no longer that of the boot. */
    public function bootHasEnded(Cleanup $cleanup): void
    {
        $this->cleanup = $cleanup;
        $this->exitSignal->listen();
        JobStart::reportTo($this->channel);
    }

    public function expectExit(): void
    {
        $this->exitIsExpected = true;
    }

    public function failBoot(Throwable $error): never
    {
        if ($error instanceof OtherAddress) {
            $this->skipsShutdown = true;
            $this->channel->send(['other_address' => get_object_vars($error)]);
            exit(1);
        }
        // An Error, such as one of syntax, does not say where the fault is.
        $place = $error instanceof Error ? " in {$error->getFile()}:{$error->getLine()}" : '';
        $this->reportBootFailure($error->getMessage() . $place, refused: $error instanceof Refusal);
        exit(1);
    }

    private function reportUnexpectedExit(): void
    {
        $this->spareMemory = null;
        $this->exitSignal->noteExit();
        // A process that a job has forked inherits this shutdown function, and must not speak for the host.
        $isFork = $this->channel->process->isFork();
        // This is the first shutdown function, and an exit here skips the others. In a fork they would repeat the work of earlier jobs.
        if ($this->skipsShutdown || ($isFork && $this->cleanup?->isShared())) {
            exit;
        }
        if ($isFork || $this->exitIsExpected) {
            return;
        }
        $fatalError = self::fatalError();
        if ($fatalError !== null) {
            PhpSettings::liftMemoryLimit();
        }
        if ($this->cleanup === null) {
            $this->reportBootFailure($fatalError === null ? self::EXITED : self::describe($fatalError), refused: false);
            return;
        }
        $fatalError === null ? $this->reportExit() : $this->reportFatalError($fatalError);
        $this->exitSignal->awaitLastOne();
        $this->cleanup->afterDeath();
    }

    /** Only Go sees the exit status, so it judges an exit that may complete the job. */
    private function reportExit(): void
    {
        $error = ExitGuards::errorAtExit();
        if ($error !== null || !JobEnding::exitCompletesJob()) {
            $this->reportDeath($error ?? 'exit() was called during the job', 'WorkerDied');
            return;
        }
        $this->channel->send(['exiting' => ['rolled_back' => WordPressConnection::mayHaveLeftTransaction()]]);
    }

    /** @param array{message: string, file: string, line: int} $error */
    private function reportFatalError(array $error): void
    {
        $isOutOfMemory = preg_match('/^(Allowed memory size|Out of memory)/', $error['message']) === 1;
        $this->reportDeath(self::describe($error), $isOutOfMemory ? 'OutOfMemory' : 'WorkerDied');
    }

    private function reportBootFailure(string $why, bool $refused): void
    {
        $this->expectExit();
        $maintenance = $refused ? null : $this->site->whyInMaintenance();
        $why = match (true) {
            $maintenance !== null => $maintenance,
            $this->site->lacksConfig() => 'there is no wp-config.php in ' . ABSPATH . ' or in the directory above it',
            default => $why,
        };
        $this->channel->send(['boot_failed' => [
            'message' => ErrorText::clean($refused ? $why : "the site did not load: $why"),
            'refused' => $refused,
            'has_exited' => $why === self::EXITED,
            'in_maintenance' => $maintenance !== null,
            'database' => $this->site->database(),
            'config_files' => SiteFiles::ofConfig(),
            'is_network' => defined('MULTISITE') && MULTISITE,
        ]]);
    }

    /** @param string $errorClass What the job's log row gets as its error_class. */
    private function reportDeath(string $why, string $errorClass): void
    {
        $this->channel->send(['dying' => ['message' => ErrorText::clean($why), 'class' => $errorClass]]);
    }

    /** @return array{message: string, file: string, line: int}|null Null if the process ends for another reason. */
    private static function fatalError(): ?array
    {
        $error = error_get_last();
        $isFatal = $error !== null && ($error['type'] & self::FATAL_ERRORS) !== 0;
        return $isFatal ? $error : null;
    }

    /** @param array{message: string, file: string, line: int} $error */
    private static function describe(array $error): string
    {
        return "PHP fatal error: {$error['message']} in {$error['file']}:{$error['line']}";
    }
}
