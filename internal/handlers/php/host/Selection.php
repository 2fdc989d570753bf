<?php

declare(strict_types=1);

namespace QueuetyPool;

/** Which site was asked for, and whether that is the one that WordPress has loaded. */
final class Selection
{
    /** The URL to request; null leaves it to the network's constants. */
    public readonly ?string $url;

    private readonly bool $fromFile;

    /** @param array{url?: string, url_is_found?: bool, file_url?: string} $options */
    public function __construct(array $options)
    {
        $given = empty($options['url_is_found']) ? $options['url'] ?? null : null;
        $this->url = $given ?? $options['file_url'] ?? null;
        $this->fromFile = $given === null;
        if ($this->url !== null && Request::parse($this->url) === null) {
            throw new Refusal("{$this->cite()} is not a URL");
        }
    }

    public function refuseAsUnknown(): never
    {
        throw new Refusal("{$this->cite()} names no site of this network");
    }

    /** WordPress falls back to the main site for a path that it does not know. */
    public function verify(): void
    {
        // A project's file often has its development URL, which selects nothing where there is one site.
        if ($this->url === null || ($this->fromFile && !is_multisite())) {
            return;
        }
        $names = array_filter([home_url(), site_url(), self::siteInNetwork()]);
        if (!in_array(self::gist($this->url), array_map(self::gist(...), $names), true)) {
            throw new Refusal("{$this->cite()} selects the site " . home_url() . ', which is not the one that it names');
        }
    }

    /** A URL without the parts that cannot make it another site's. */
    private static function gist(string $url): string
    {
        $parts = Request::parse(strtolower($url));
        $host = preg_replace('/^www\./', '', $parts['host'] ?? '');
        $port = in_array($parts['port'] ?? 80, [80, 443], true) ? '' : ":{$parts['port']}";
        $path = preg_replace('~/(wp-admin(/.*)?|index\.php)$~', '', $parts['path'] ?? '');
        return $host . $port . rtrim($path, '/');
    }

    /** The URL that selects the loaded site, or null outside a network. */
    public static function siteInNetwork(): ?string
    {
        return Site::hasWordPress() && is_multisite() ? get_site()->domain . get_site()->path : null;
    }

    private function cite(): string
    {
        return match (true) {
            $this->url !== null => $this->fromFile ? "the url $this->url in wp-cli.yml" : "--url $this->url",
            Request::networkUrl() !== null => 'DOMAIN_CURRENT_SITE with PATH_CURRENT_SITE, ' . Request::networkUrl() . ',',
            default => 'no --url is given, and wp-config.php',
        };
    }
}
