//go:build wordpress

package e2e

import (
	"regexp"
	"strings"
)

// pluginAccidents is the parts of a line that may differ between any two runs, and yet be the same in the two of wp-cron.php.
var pluginAccidents = regexp.MustCompile(strings.Join([]string{
	`(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d`,
	// Backups are named by their time, and note their duration and size.
	`\d{4}-\d\d-\d\d[_-]\d\d-?\d\d(-\d\d)?`, `("lastruntime|-size)";i:\d+`,
	` stacktrace=a:\d+:\{.*\}`,       // it begins in the runner
	`With Duplicator Pro you can .*`, // its mail tosses a coin between two tips
	// Jobs take turns in another order, under claims of their own, and the log names their runner.
	`\b(action|claim)_id=\d+`, ` via (WP Cron|Async Request|queuety-pool)`,
}, "|"))

// pluginDifferences is the lines that plugins may leave differently under the pool.
var pluginDifferences = regexp.MustCompile(`^(no more: )?(` + strings.Join([]string{
	// These record boots, durations or PHP's own details. The test compares the webhook and the archives themselves.
	`wp_options option_name=newsletter_diagnostic_cron_calls `, `content wp-content/wflogs/config-transient\.php `,
	`content wp-content/(uploads/wc-logs/webhooks-delivery-|updraft/log\.|uploads/backwpup/\w+/logs/backwpup_log_)`,
	// WPForms makes this row at a boot that falls between an action's end and its next recurrence. The actions themselves are compared.
	`wp_wpforms_tasks_meta `,
	// wp-cron.php fails to unschedule an event that an earlier one has unscheduled, and Newsletter logs that.
	`wp_newsletter_logs .*Unschedule error: `,
	// wp-cron.php keeps its lock if an event exits.
	`wp_options option_name=_transient_doing_cron `,
	// Shutdown work finds the object cache empty, so Wordfence sees a restored plugin at once, and asks for its update.
	`wp_wfnotifications .* category=wfplugin_updates `, `wp_wfconfig name=lastNotificationID `, `wp_options option_name=_site_transient_update_plugins `,
	// BackWPup guards its folders for Apache, unless it is told that the server is nginx.
	`(file|content|archived) wp-content/(compared-backups|uploads/backwpup)[\w/]*/\.htaccess`,
	// The pool notes its writes to the cron option.
	`wp_options option_name=queuety_pool_cron_journal_`,
	// A backup includes the pool's tables and log.
	`dumped wp_queuety_pool_`, `archived log\d+$`,
}, "|") + `)`)
