<?php

declare(strict_types=1);

namespace Probe;

/** The worker that this PHP process serves. A fork is not its child, and is known by the pidfd that it holds. */
function worker_pid(): int
{
    foreach (glob('/proc/[0-9]*/comm') as $file) {
        $isWorker = in_array(@file_get_contents($file), ["scripted\n", "queuety-child\n"], true);
        foreach ($isWorker ? glob(dirname($file) . '/fdinfo/*') : [] as $descriptor) {
            if (str_contains((string) @file_get_contents($descriptor), "\nPid:\t" . getmypid() . "\n")) {
                return (int) basename(dirname($file));
            }
        }
    }
    return posix_getppid();
}
