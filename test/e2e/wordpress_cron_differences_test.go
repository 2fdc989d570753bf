//go:build wordpress || host

package e2e

// cronDifferences is all that an action or event may see or leave differently under the pool. docs/sources.md gives the reasons.
//
// Each entry has patterns for a name, its value under wp-cron.php and its value under the pool. A name begins with its moment:
// "config" is the first line of wp-config.php, "boot" is up to the job, "job" is its start, and "work" is what it changed.
// "shutdown" and "end" are what had changed since then, in that hook and after it. "left" is a row or file.
var cronDifferences = []difference{
	// PHP is the command line's.
	{`job process sapi`, `"fpm-fcgi"`, `"cli"`},
	{`job ini (cgi\.\w+|fastcgi\.\w+|fpm\.config)`, `.+`, ``},
	{`job ini cli\.\w+`, ``, `.+`},
	{`job constant STD(IN|OUT|ERR)`, ``, `.+`},
	{`job ini (html_errors|implicit_flush|output_buffering|max_input_time|register_argc_argv)`, `.+`, `.+`},
	{`(shutdown|end) process directory`, `"/"`, ``},
	// There is no connection and no HTTP client, and the site does not record which web server it has.
	{`(config|job) server REMOTE_PORT`, `"\d+"`, `"0"`},
	{`(config|job) server HTTP_(ACCEPT_ENCODING|REFERER)`, `.+`, ``},
	{`(config|job) server HTTP_X_FORWARDED_PROTO`, ``, `"https"`},
	{`(config|job) server SERVER_SOFTWARE`, `"nginx/[\d.]+"`, `("")?`},
	{`job global is_nginx`, `true`, `false`},
	// The pool has its own limits, log and OPcache.
	{`job ini max_execution_time`, `"30"`, `"0"`},
	{`job (ini memory_limit|constant WP_MAX_MEMORY_LIMIT)`, `"256M"`, `"512M"`},
	{`job ini (display_errors|opcache\.\w+|zend\.exception_ignore_args)`, `.+`, `.+`},
	// The admin functions are loaded, and with them their translations.
	{`boot process admin functions`, `false`, `true`},
	{`job global wp_file_descriptions`, ``, `"array"`},
	{`work fired load_textdomain`, `true`, ``},
	// The loop of wp-cron.php has variables, and the pool has one.
	{`job global (crons|cronhooks|doing_cron_transient|gmt_time|hook|k|keys|result|schedule|timestamp|v)`, `.+`, `.*`},
	{`job global queuety_pool`, ``, `.+`},
	// The pool's own callbacks: to load the site, to say why it does not load, to guard the cron option, and to watch statements.
	{`job hook (enable_wp_debug_mode_checks|ms_site_check) 10 closure`, ``, `\d`},
	{`job hook muplugins_loaded -\d{19} closure`, ``, `1`},
	{`job hook (ms_(network|site)_not_found|wp_die_handler|wp_fatal_error_handler_enabled|wp_redirect) \d{19} closure`, ``, `1`},
	{`job hook pre_((update_)?option_cron|update_option|schedule_event|unschedule_event|unschedule_hook) -?\d{19} closure`, ``, `\d`},
	{`job hook (query (10|-?\d{19})|gettext_default 10) closure`, ``, `\d`},
	// It sees what is set up on first use by callbacks at either end.
	{`job hook (rest_api_init|woocommerce_(payment_gateways|email|email_classes)|wc_payment_gateways_initialized) -?\d{19} closure`, ``, `1`},
	{`left wp_(2_)?options queuety_pool_cron_journal_.*`, ``, `true`},
	// An action runs by itself, outside Action Scheduler's event and batch, and the pool watches its end.
	{`left wp_(2_)?actionscheduler_logs \d+ \| \d+ \| action (started|complete) via (WP Cron|queuety-pool) \| … \| …; `, `(true)?`, `(true)?`},
	{`boot fired action_scheduler_run_queue`, `true`, ``},
	{`(job|shutdown|end) hook \w+ \d+ ActionScheduler_FatalErrorMonitor::\w+`, `1|gone`, ``},
	{`(job|shutdown|end) hook (action_scheduler_\w+|probe) -\d{19} closure`, ``, `1|gone`},
	{`job hook shutdown -\d{19} QueuetyPool\\Hooks\\ActionQueue::close`, ``, `1`},
	{`job global rnd_value`, `"null"`, ``}, // its runner has asked wp_rand() for a number
	// What is reset between jobs.
	{`job global wp_roles`, `"WP_Roles"`, `".*FreshRoles"`},
	{`end fired set_current_user`, ``, `true`},
}
