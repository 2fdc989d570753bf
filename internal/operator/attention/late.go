package attention

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
)

// readLate goes by the jobs that status calls claimable, so a paused or blocked one is not late.
func readLate(ctx context.Context, site operator.Scope, late time.Duration) (concerns []Concern, err error) {
	now := time.Now()
	backlog, err := site.OverdueBacklog(ctx, late)
	for _, q := range backlog {
		described, _ := operator.Sources.Named(q.Source)
		what := operator.Sources.Among(jobs.Sources{described.Source}).Plurals("and")
		if described.HasQueues {
			what = "jobs of the queue " + q.Queue
		}
		c := Concern{Kind: Late, Place: q.Place, Source: q.Source, Queue: q.Queue}
		if waited := time.Duration(*cmp.Or(q.OldestS, new(int64))) * time.Second; waited > late {
			c.Matter, c.Count, c.JobID, c.Since = matterOf(Late, q.Source, jobs.Fold(q.Queue)), q.Claimable, q.WaitingID, now.Add(-waited)
			c.Text = fmt.Sprintf("The %s are late: of %d due, the oldest has waited for %s.", what, q.Claimable, timetext.Span(waited))
			c.Mended, c.Command = fmt.Sprintf("The %s are no longer late.", what), commandOn(q.Place, "inspect", fmt.Sprint(q.WaitingID), "--source="+q.Source)
			concerns = append(concerns, c)
		}
		if q.OverBudget > 0 {
			c.Matter, c.Count, c.JobID, c.Since = matterOf(Late, q.Source, jobs.Fold(q.Queue), "over budget"), q.OverBudget, 0, now
			c.Text = fmt.Sprintf("Of the %s, %d can never start, for costing more than the whole budget.", what, q.OverBudget)
			c.Mended, c.Command = fmt.Sprintf("The %s are all within the budget.", what), commandOn(q.Place, "status")
			concerns = append(concerns, c)
		}
	}
	return concerns, err
}
