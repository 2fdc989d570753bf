// Package checks is doctor's checks of Queuety.
package checks

import (
	"context"
	"fmt"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/checkup"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/plugin"
)

// What is said where the site's WP-Cron gets in the way of its jobs.
const (
	CronTakesJobs = "whenever WP-Cron runs, also by system cron under DISABLE_WP_CRON, the plugin takes a job from default: " +
		"it fails those of Go and executable handlers, and runs PHP ones as a visitor; " +
		"use another queue, or call remove_all_actions('queuety_cron_process') at plugins_loaded"
	CronIsReplaced = "the site calls Queuety::replace_wp_cron(), whose jobs fail under any worker, as their handlers are never registered; " +
		"remove that call, and its __queuety_cron_ schedules"
)

// New has them all.
func New() checkup.Checks {
	return checkup.Checks{
		checkup.Loaded: namePlugin, checkup.Site: checkCron, checkup.AdmitMember: admitMember, checkup.Tables: checkTables, checkup.Handlers: startResidents,
	}
}

func namePlugin(_ context.Context, e *checkup.Exam) {
	if version := source.DetailsOf[plugin.Findings](e.Findings.Plugin).Version; version != "" {
		e.Loads.What = "Queuety " + version
	}
	if e.Site.User == "" && e.Site.FileUser != "" && e.Sources.Has(names.Queuety) {
		e.Loads.User = e.Site.FileUser + " for Queuety's jobs"
	}
}

// SharesQueueWithCron reports whether WP-Cron takes jobs from one of the queues. It takes none where the pool runs it.
func SharesQueueWithCron(found plugin.Findings, queues []string, served jobs.Sources) bool {
	return found.CronTakesJobs && jobs.HasDefaultQueue(queues) && !served.Has(names.Cron)
}

func checkCron(_ context.Context, e *checkup.Exam) {
	found := source.DetailsOf[plugin.Findings](e.Findings.Plugin)
	if SharesQueueWithCron(found, e.Queues, e.Sources) {
		e.Note("wp-cron", checkup.Warn, "%s", CronTakesJobs)
	}
	if found.CronIsReplaced {
		e.Note("wp-cron", checkup.Warn, "%s", CronIsReplaced)
	}
}

func admitMember(ctx context.Context, e *checkup.Exam) {
	site := e.Member
	if !site.Sources.Has(names.Queuety) || !e.Sources.Has(names.Queuety) {
		return
	}
	if err := site.Admit(ctx); err != nil {
		site.Sources = slices.DeleteFunc(site.Sources, func(source jobs.Source) bool { return source == names.Queuety })
		site.Fault = fmt.Errorf("has Queuety, whose jobs cannot be run: %w", err)
	}
}
