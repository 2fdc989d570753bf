<?php

declare(strict_types=1);

namespace QueuetyPool\Loading;

use QueuetyPool\Refusal;

/**
 * The request must have the site's address from the first line of wp-config.php on, and only a site that has begun to load
 * can say what that is. So Go names the last that it knows. If the site has another, the boot stops before the plugins load.
 */
final class AddressCheck
{
    /** A wp-config.php that makes the site's URL of the request's host often has one of these for the command line. */
    private const STAND_IN_HOSTS = ['localhost', '127.0.0.1'];

    /**
     * @param SiteAddress|null $requested Null if none is known.
     * @param array{database?: string, is_last_try?: bool} $search Go's php.addressSearch.
     */
    public function __construct(private readonly ?SiteAddress $requested, private readonly SiteSelection $selection, private readonly array $search)
    {
    }

    public function install(): void
    {
        EarlyHook::afterConfig($this->checkDatabase(...));
        if (empty($this->search['is_last_try'])) {
            EarlyHook::add('muplugins_loaded', $this->checkAddress(...), PHP_INT_MIN);
        }
    }

    /** A staging copy may still store the live site's URL, and share a wp-config.php that picks the database by the host. */
    private function checkDatabase(): void
    {
        $isAnother = isset($this->search['database']) && $this->search['database'] !== self::database();
        if ($isAnother) {
            throw new Refusal("the site says that it is at {$this->requested->siteurl}, and for that address wp-config.php names another database; give --url");
        }
    }

    private function checkAddress(): void
    {
        $own = $this->ownAddress();
        if ($own != $this->requested) {
            throw new OtherAddress($own, self::database());
        }
    }

    private function ownAddress(): SiteAddress
    {
        $given = $this->selection->urlThatOutranksTheSite();
        $address = SiteAddress::of((string) get_option('siteurl'), (string) get_option('home'), $given);
        $hadNoHost = $this->requested === null && $this->selection->url === null;
        $mayBeMadeUp = $address === null || ($hadNoHost && in_array(Url::parse($address->siteurl)->host, self::STAND_IN_HOSTS, true));
        if ($mayBeMadeUp) {
            $address = SiteAddress::of(self::stored('siteurl'), self::stored('home'), $given) ?? $address;
        }
        return $address ?? throw new Refusal('the site\'s siteurl has no host, so there is no address to run actions and events at; give --url');
    }

    /** An option as it is without WP_SITEURL and WP_HOME. */
    private static function stored(string $option): string
    {
        $wpdb = $GLOBALS['wpdb'];
        return (string) $wpdb->get_var($wpdb->prepare("SELECT option_value FROM $wpdb->options WHERE option_name = %s", $option));
    }

    /** A digest of which database wp-config.php has named. */
    private static function database(): string
    {
        $constant = static fn (string $name): mixed => defined($name) ? constant($name) : null;
        return md5(serialize([$constant('DB_HOST'), $constant('DB_NAME')]));
    }
}
