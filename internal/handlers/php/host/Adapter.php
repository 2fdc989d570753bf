<?php

declare(strict_types=1);

namespace QueuetyPool;

/** Runs the jobs of one source, such as a plugin's queue, in the site that the host has loaded. */
interface Adapter
{
    /**
     * Is called once, when the site has loaded.
     *
     * @param Channel $channel For asking Go a question in the middle of a request.
     * @throws Refusal If the site lacks what the adapter needs. After any other error, Go tries again later.
     */
    public function __construct(Site $site, Channel $channel);

    /** @return array<string, mixed>|null What Go needs to know of the source. It is sent in the hello. */
    public function findings(): ?array;

    /**
     * Does one operation. Go may send "ping" at any time, for which there is nothing to do.
     * An exception that escapes from here ends the process, as a fatal error does.
     *
     * @param array<string, mixed> $request The header that Go has sent, with the bytes that followed it as "payload".
     * @return array<string, mixed> The reply, to which the host adds "heap" and "dropped".
     */
    public function handle(array $request): array;

    /**
     * Is called after each request, to end any transaction that is open on a connection of the adapter's own.
     * The host does that for $wpdb.
     *
     * @return bool False if such a connection is lost. Go then replaces the process.
     */
    public function rollBack(): bool;
}
