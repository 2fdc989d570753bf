package queuety

import (
	"context"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/checkup"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/checks"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/reports"
)

var _ interface {
	source.StatsReporter
	source.RunReporter
	checkup.Examiner
} = Driver{}

// Description is Queuety's.
func (Driver) Description(jobs.Source) report.Description {
	return report.Description{
		Source: names.Queuety, Title: "Queuety", HasQueues: true, Buries: true, OwnRunners: []string{"queuety work", "queuety flush"},
	}
}

// Reports is on the plugin's tables.
func (Driver) Reports(of report.SiteSource) source.Reports { return reports.Of(of.SiteDB) }

// AddStats reads each site's log, which also has the attempts of the plugin's own workers.
func (Driver) AddStats(ctx context.Context, of []report.SiteSource, queues []string, _ report.Moment, into *report.Tallies) error {
	for _, site := range of {
		if err := site.Explain(reports.Of(site.SiteDB).AddStats(ctx, queues, into)); err != nil {
			return err
		}
	}
	return nil
}

// LastRuns reads the same logs.
func (Driver) LastRuns(ctx context.Context, of []report.SiteSource, handlers []string) (all []report.LastRun, err error) {
	for _, site := range of {
		runs, err := reports.Of(site.SiteDB).LastRuns(ctx, handlers)
		if err := site.Explain(err); err != nil {
			return nil, err
		}
		for _, run := range runs {
			run.Place = site.Place
			all = append(all, run)
		}
	}
	return all, nil
}

// Checks is doctor's.
func (Driver) Checks() checkup.Checks { return checks.New() }
