<?php

declare(strict_types=1);

namespace QueuetyPool\Companion;

use QueuetyPool\Adapter;
use QueuetyPool\Channel;
use QueuetyPool\Site;

/** Answers any request with the folder of the site's must-use plugins. */
final class FolderAdapter implements Adapter
{
    public function __construct(Site $site, Channel $channel)
    {
    }

    public function findings(): ?array
    {
        return null;
    }

    public function handle(array $request): array
    {
        return ['folder' => WPMU_PLUGIN_DIR];
    }

    public function rollBack(): bool
    {
        return true;
    }
}
