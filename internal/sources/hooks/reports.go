package hooks

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/checkup"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/checks"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/reports"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

var _ interface {
	source.StatsReporter
	source.RunReporter
	source.ClaimReporter
	checkup.Examiner
} = Driver{}

// Description is that of either.
func (Driver) Description(of jobs.Source) report.Description {
	d := report.Description{
		Source: of, NeedsWordPress: true, ListsDueTime: true,
		// This keeps an idle pool under 30 statements a second, though it has two probes to make.
		ProbeEvery: 150 * time.Millisecond,
		// So that a long event keeps no action waiting.
		MostWorkers: 4,
	}
	if of == names.Actions {
		d.Title, d.Noun, d.MayLackTables, d.HasGroups = "Action Scheduler", "action", true, true
		d.IfAbsent, d.OwnRunners = checks.NoActionScheduler, []string{"action-scheduler run"}
		return d
	}
	d.Title, d.Noun, d.ListsNextFirst = "WP-Cron", "event", true
	d.OwnRunners = []string{"wp-cron.php", "cron event run --due-now"}
	return d
}

// Reports is on Action Scheduler's tables, or on WP-Cron's option.
func (Driver) Reports(of report.SiteSource) source.Reports {
	if of.Source == names.Actions {
		return reports.OfActions(of.SiteDB)
	}
	return reports.OfEvents(of.SiteDB)
}

// AddStats reads what pools have counted, which they stamp by their own clocks.
func (Driver) AddStats(ctx context.Context, of []report.SiteSource, _ []string, since report.Moment, into *report.Tallies) error {
	return reports.AddStats(ctx, of, since.From(time.Now()), into)
}

// LastRuns reads what pools have noted, and Action Scheduler's own table.
func (Driver) LastRuns(ctx context.Context, of []report.SiteSource, hooks []string) ([]report.LastRun, error) {
	return reports.LastRuns(ctx, of, hooks)
}

// ClaimedSites reads the one table that has the claims of all the sites.
func (Driver) ClaimedSites(ctx context.Context, network report.SiteDB) ([]uint64, error) {
	return reports.ClaimedSites(ctx, network)
}

// Checks is doctor's.
func (Driver) Checks() checkup.Checks { return checks.New() }
