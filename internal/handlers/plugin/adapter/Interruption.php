<?php

declare(strict_types=1);

namespace QueuetyPool;

use Error;

/** Unwinds the plugin's worker once it must write nothing more for the job. */
final class Interruption extends Error
{
}
