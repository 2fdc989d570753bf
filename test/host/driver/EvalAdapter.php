<?php

declare(strict_types=1);

namespace HostTest;

use QueuetyPool\Adapter;
use QueuetyPool\Channel;
use QueuetyPool\Refusal;
use QueuetyPool\Site;
use Throwable;

/** An adapter whose jobs are PHP code. It replies with what the code returns or throws. */
final class EvalAdapter implements Adapter
{
    public function __construct(Site $site, Channel $channel)
    {
        if (defined('UNFIT_FOR_ADAPTER')) {
            throw new Refusal('the adapter cannot use this site');
        }
    }

    /** @return array{name: string} */
    public function findings(): array
    {
        return ['name' => get_option('blogname')];
    }

    public function handle(array $request): array
    {
        try {
            return ['value' => eval($request['payload'])];
        } catch (Throwable $error) {
            return ['error' => $error->getMessage()];
        }
    }

    /** It has no connection, so a job sets this global to play one that is lost. */
    public function rollBack(): bool
    {
        return !isset($GLOBALS['adapter_has_lost_connection']);
    }
}
