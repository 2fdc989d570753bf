<?php

declare(strict_types=1);

namespace QueuetyPoolCompanion;

if (defined('ABSPATH')) {
    Updates::install();
    SiteHealth::install();
    ActionsScreen::install();
    // A pool marks the jobs that its own processes store. It guards the option there only if it serves actions or events.
    if (!isset($GLOBALS['queuety_pool'])) {
        Marks::install();
    }
    if (!class_exists('QueuetyPool\CronOption', false)) {
        CronRow::install();
        CronCalls::install();
        CronWrites::install();
    }
}
