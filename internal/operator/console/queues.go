package console

import (
	"context"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// This file has the pages of counts: queues and sources.

// queueView is the counts of each queue of each site.
type queueView struct {
	Counts   pages.Answer[[]report.QueueStatus]
	unserved pages.Answer[[]report.QueueStatus]
}

func (v *visit) fetchQueues(view *queueView) {
	fetch(v, &view.Counts, "status", func(ctx context.Context, scope operator.Scope) ([]report.QueueStatus, error) {
		return scope.Status(ctx, nil)
	})
	fetch(v, &view.unserved, "unserved", func(ctx context.Context, scope operator.Scope) ([]report.QueueStatus, error) {
		return scope.Unserved(ctx, nil)
	})
}

type queueRow struct {
	report.QueueStatus
	IsUnserved bool
	// PausedOn names the sites of a network on which it is paused.
	PausedOn string
}

// CanPause is false for a source that has no pauses.
func (v *visit) CanPause(name string) bool {
	site := v.console.scope(v.Site).Only(pages.Describe(name).Source)
	site.Sites = site.Sites[:min(len(site.Sites), 1)]
	_, err := operator.As[source.Pausable](site, "be paused")
	return err == nil
}

// Queues adds the sites up.
func (view *queueView) Queues() (rows []queueRow) {
	type queueOf struct {
		site uint64
		name string
	}
	hasNoPool, isUnserved := map[queueOf]bool{}, map[string]bool{}
	for _, q := range view.unserved.Value {
		hasNoPool[queueOf{q.SiteID, jobs.Fold(q.Queue)}] = true
	}
	pausedOn := map[string][]report.Place{}
	for _, q := range view.Counts.Value {
		if q.Paused && q.SiteID != 0 {
			pausedOn[q.Source+" "+jobs.Fold(q.Queue)] = append(pausedOn[q.Source+" "+jobs.Fold(q.Queue)], q.Place)
		}
		if q.Claimable > 0 && hasNoPool[queueOf{q.SiteID, jobs.Fold(q.Queue)}] {
			isUnserved[q.Source+" "+jobs.Fold(q.Queue)] = true
		}
	}
	for _, q := range report.SumQueues(view.Counts.Value) {
		key := q.Source + " " + jobs.Fold(q.Queue)
		rows = append(rows, queueRow{q, isUnserved[key], onSites(pausedOn[key])})
	}
	return rows
}

// Sources adds up the queues of each.
func (view *queueView) Sources() []report.QueueStatus {
	return report.SumSources(view.Counts.Value)
}

// Sum adds up all.
func (view *queueView) Sum() report.QueueStatus { return report.SumAll(view.Counts.Value) }

// ToQueue is the link to the jobs that a row counts, whether it is of a queue, a source or a site.
func (v *visit) ToQueue(q report.QueueStatus, status string) string {
	pairs := []any{"status", status, "source", q.Source}
	if pages.Describe(q.Source).HasQueues && q.Queue != "" {
		pairs = append(pairs, "queue", exactly(q.Queue))
	}
	if q.SiteID != 0 {
		pairs = append(pairs, "site", q.SiteID)
	}
	return v.To("jobs", pairs...)
}

// countCell is one figure in a row of counts.
type countCell struct {
	Label, Link string
	Count       int64
	IsBad       bool
}

// Cells is the figures of such a row.
func (v *visit) Cells(q report.QueueStatus) []countCell {
	return []countCell{
		{"claimable", v.ToQueue(q, report.Pending), q.Claimable, false},
		{"pending", v.ToQueue(q, report.Pending), q.Pending, false},
		{"running", v.ToQueue(q, report.Processing), q.Processing, false},
		{"completed", v.ToQueue(q, report.Completed), q.Completed, false},
		{"buried or failed", v.ToQueue(q, buriedOrFailed), q.GivenUp(), true},
	}
}

func (c *Console) queues(v *visit) error {
	view := &queueView{}
	v.fetchQueues(view)
	return v.showLive("queues", "Queues", view)
}
