// Package reports is what the commands and the pages read from Queuety's tables, and what they change there.
package reports

import (
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Jobs is the source.Reports of one site.
type Jobs struct {
	db          *client.DB
	budgets     jobs.Budgets
	lacksClaims bool
}

var _ interface {
	source.Reports
	source.LiveReports
	source.OverdueReports
	source.FailureReports
	source.JobChanger
	source.QueueReports
	source.WorkflowReports
	source.JobPurger
	source.Pausable
	source.WaitingReports
	source.RecurringReports
	source.MissReports
} = Jobs{}

// Of needs only the DB to purge or dispatch.
func Of(site report.SiteDB) Jobs {
	return Jobs{db: site.DB, budgets: site.Budgets, lacksClaims: site.LacksClaims}
}
