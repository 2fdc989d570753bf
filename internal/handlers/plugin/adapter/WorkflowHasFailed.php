<?php

declare(strict_types=1);

namespace QueuetyPool;

use Error;

/** Unwinds the plugin just after it has committed a workflow's failure, before it would compensate. */
final class WorkflowHasFailed extends Error
{
    public function __construct(public readonly int $id)
    {
        parent::__construct("workflow $id has failed");
    }
}
