<?php

/**
 * Plugin Name: queuety-pool companion
 * Description: Keeps requests from losing WP-Cron events, marks their new jobs, refreshes OPcache after updates, and adds to Site Health.
 * Requires at least: 6.1
 * Requires PHP: 7.4
 *
 * `queuety-pool companion install` writes this file, and replaces any change to it. It is safe to delete.
 */

declare(strict_types=1);

namespace QueuetyPoolCompanion;
