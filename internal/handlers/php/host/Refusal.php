<?php

declare(strict_types=1);

namespace QueuetyPool;

use RuntimeException;

/** A site that waiting will not make fit to run. */
final class Refusal extends RuntimeException
{
}
