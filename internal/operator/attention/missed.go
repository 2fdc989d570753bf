package attention

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// mostMissing is how many of a site's schedules are told apart. After an outage, they may all have missed a run.
const mostMissing = 5

func readMissed(ctx context.Context, site operator.Scope, late time.Duration) (concerns []Concern, err error) {
	all, err := site.Missing(ctx, late)
	for _, series := range all[:min(len(all), mostMissing+1)] {
		concerns = append(concerns, missed(series))
	}
	if further := len(all) - mostMissing; further > 1 {
		rest := &concerns[mostMissing]
		rest.Matter, rest.Handler, rest.Count, rest.Detail = matterOf(Missed, rest.Site), "", int64(further), ""
		rest.Text, rest.Mended = fmt.Sprintf("%d more schedules have missed a run.", further), "No more than a few schedules have missed a run."
	}
	return concerns, err
}

func missed(series report.Series) Concern {
	own := series.Schedule
	c := Concern{
		Kind: Missed, Matter: matterOf(Missed, series.Site, jobs.Fold(own.Name)), Place: series.Place, Source: series.Source.Name(), Handler: series.Handler,
		Mended: fmt.Sprintf("The schedule %s runs on time again, or is paused or removed.", own.Name), Command: commandOn(series.Place, "schedule", "list"), Detail: own.Fault,
	}
	since, what := series.NextAt, "is behind its times"
	switch {
	case own.Fault != "":
		what = "cannot add its job"
	case own.AwaitedID != 0:
		what = fmt.Sprintf("is behind, since its job %d has not ended", own.AwaitedID)
	case own.MissedAt != "":
		since, what = own.MissedAt, "has missed a run"
	}
	c.Text = fmt.Sprintf("The schedule %s %s.", own.Name, what)
	c.Since, _ = time.Parse(time.DateTime, since)
	return c
}
