<?php

declare(strict_types=1);

namespace QueuetyPool\Loading;

use RuntimeException;

/** Stops a boot whose request does not have the site's address. Go boots again with the right one. */
final class OtherAddress extends RuntimeException
{
    /** @param string $database Tells the database that has said so from any other. */
    public function __construct(public readonly SiteAddress $address, public readonly string $database)
    {
        parent::__construct("the site is at $address->siteurl");
    }
}
