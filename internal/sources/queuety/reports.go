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
	checkup.Examiner
} = Driver{}

// Description is Queuety's.
func (Driver) Description(jobs.Source) report.Description {
	return report.Description{
		Source: names.Queuety, Title: "Queuety", HasQueues: true, Buries: true, RetriesPending: true, OwnRunners: []string{"queuety work", "queuety flush"},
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

// Checks is doctor's.
func (Driver) Checks() checkup.Checks { return checks.New() }
