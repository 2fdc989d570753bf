<?php

declare(strict_types=1);

namespace QueuetyPool\Loading;

use QueuetyPool\Refusal;
use QueuetyPool\Site;

/** Which site was asked for, and whether that is the one that WordPress has loaded. */
final class SiteSelection
{
    /** The URL to request; null leaves it to the network's constants. */
    public readonly ?string $url;

    /** Whether it is from --url, and not from wp-cli.yml. */
    private readonly bool $isFromFlag;

    /** The id that the network lists with that URL, where the pool has taken it from there. */
    private readonly ?int $blog;

    /** @param array{url?: string, url_is_found?: bool, file_url?: string, blog?: int} $options */
    public function __construct(array $options)
    {
        $this->blog = $options['blog'] ?? null;
        // A URL that the pool has found by itself is only for the children of older releases.
        $fromFlag = empty($options['url_is_found']) ? ($options['url'] ?? null) : null;
        $this->url = $fromFlag ?? $options['file_url'] ?? null;
        $this->isFromFlag = $fromFlag !== null;
        $isMalformed = $this->url !== null && WebRequest::parseUrl($this->url) === null;
        if ($isMalformed) {
            throw new Refusal("{$this->describeSource()} is not a URL");
        }
    }

    /** The URL that selects the loaded site, or null outside a network. */
    public static function siteInNetwork(): ?string
    {
        $isNetwork = Site::hasWordPress() && is_multisite();
        return $isNetwork ? get_site()->domain . get_site()->path : null;
    }

    public function refuseAsUnknown(): never
    {
        throw new Refusal("{$this->describeSource()} names no site of this network");
    }

    /** WordPress falls back to the main site for a path that it does not know, whose jobs are not the ones that were meant. */
    public function verify(): void
    {
        if ($this->url === null) {
            return;
        }
        if ($this->blog !== null) {
            $this->verifyBlog();
            return;
        }
        // A project's wp-cli.yml often has its development URL, which does no harm where there is one site.
        $mustMatch = $this->isFromFlag || is_multisite();
        if (!$mustMatch) {
            return;
        }
        $urlsOfSite = array_filter([home_url(), site_url(), self::siteInNetwork()]);
        if (!in_array(self::normalise($this->url), array_map(self::normalise(...), $urlsOfSite), true)) {
            throw new Refusal("{$this->describeSource()} selects the site " . home_url() . ', which is not the one that it names');
        }
    }

    private function verifyBlog(): void
    {
        $loaded = get_current_blog_id();
        if ($loaded !== $this->blog) {
            throw new Refusal("{$this->describeSource()} loads site $loaded, and not site $this->blog, which the network lists there");
        }
    }

    /** A URL without the parts that cannot make it another site's. */
    private static function normalise(string $url): string
    {
        $parts = WebRequest::parseUrl(strtolower($url));
        $host = preg_replace('/^www\./', '', $parts['host'] ?? '');
        $port = in_array($parts['port'] ?? 80, [80, 443], true) ? '' : ":{$parts['port']}";
        $path = preg_replace('~/(wp-admin(/.*)?|index\.php)$~', '', $parts['path'] ?? '');
        return $host . $port . rtrim($path, '/');
    }

    /** Says where the URL is from, as the subject of a sentence. */
    private function describeSource(): string
    {
        return match (true) {
            $this->blog !== null => "the address $this->url",
            $this->isFromFlag => "--url $this->url",
            $this->url !== null => "the url $this->url in wp-cli.yml",
            WebRequest::networkUrl() !== null => 'DOMAIN_CURRENT_SITE with PATH_CURRENT_SITE, ' . WebRequest::networkUrl() . ',',
            default => 'no --url is given, and wp-config.php',
        };
    }
}
