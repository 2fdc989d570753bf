package discovery

import (
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// What is said where the site's WP-Cron gets in the way of its jobs.
const (
	CronTakesJobs = "whenever WP-Cron runs, also by system cron under DISABLE_WP_CRON, the plugin takes a job from default: " +
		"it fails those of Go and executable handlers, and runs PHP ones as a visitor; " +
		"use another queue, or call remove_all_actions('queuety_cron_process') at plugins_loaded"
	CronIsReplaced = "the site calls Queuety::replace_wp_cron(), whose jobs fail under any worker, as their handlers are never registered; " +
		"remove that call, and its __queuety_cron_ schedules"
)

// HasDefaultQueue reports whether the pool's queues include the one that the plugin's own event takes jobs from.
func (t *Target) HasDefaultQueue() bool {
	return slices.ContainsFunc(t.Settings.Queues, func(queue string) bool { return jobs.Fold(queue) == "default" })
}

// SharesQueueWithCron reports whether WP-Cron takes jobs from a queue of this pool's. It takes none where the pool runs it.
func (t *Target) SharesQueueWithCron() bool {
	return t.Plugin.CronTakesJobs && t.HasDefaultQueue() && !t.Sources.Has(jobs.Cron)
}

// ReplacesCron reports whether the site turns its recurring events into the plugin's schedules.
func (t *Target) ReplacesCron() bool { return t.Plugin.CronIsReplaced }
