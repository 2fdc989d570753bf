<?php

declare(strict_types=1);

namespace QueuetyPool;

/**
 * Runs the jobs of one source, such as a plugin's queue, in the site that the host has loaded. NoAdapter is the smallest.
 *
 * Go names the adapter in a php.Adapter, and talks to it with php.Call. The code may come down a pipe, so none of it can
 * require another file: give each class a namespace and a file of its own name, and the host loads it when it is used.
 * A database connection of the adapter's own needs an OwnerLock, or a killed job's statement would go on running.
 */
interface Adapter
{
    /**
     * Is called once, when the site has loaded.
     *
     * @param Site $site Says how the site was loaded. The methods that load it are for the host alone.
     * @param Channel $channel Its ask() puts a question to Go in the middle of a request.
     * @throws Refusal If the site lacks what the adapter needs. After any other error, Go tries again later.
     */
    public function __construct(Site $site, Channel $channel);

    /** @return array<string, mixed>|null What Go needs to know of the source. It is sent once, before any request. */
    public function findings(): ?array;

    /**
     * Does the operation that the request names as "op". For "ping", if its source sends that, there is nothing to do.
     * An exception that escapes from here ends the process, as a fatal error does.
     *
     * @param array<string, mixed> $request The header that Go has sent, with the bytes that followed it as "payload".
     *                                      The keys "payload_size", "lock_name", "inquiry" and "sets_up" are the host's: see php.Request.
     * @return array<string, mixed> The reply, to which the host adds the fields of php.Condition.
     */
    public function handle(array $request): array;

    /**
     * Is called after each request that may have used a connection of the adapter's own, to end any transaction that is
     * open on it, and to free its locks through a SessionState. The host does that for $wpdb.
     *
     * @return bool False if such a connection is lost, or unfit for another job. Go then replaces the process.
     */
    public function rollBack(): bool;
}
