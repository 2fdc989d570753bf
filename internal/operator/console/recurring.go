package console

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// recurringView is the page of recurring work.
type recurringView struct {
	Series   pages.Answer[[]seriesRow]
	Paused   pages.Answer[[]operator.PlacedPause]
	Rows     []seriesRow
	Unlisted int
}

type seriesRow struct {
	operator.Series
	// FailedAt is when it last failed, unless it is known to have completed since.
	FailedAt string
}

// mostSeriesShown keeps the page short. The filter finds any other.
const mostSeriesShown = 300

func (c *Console) recurring(v *visit) error {
	view := &recurringView{}
	fetch(v, &view.Series, "recurring", readSeries)
	v.fetchPaused(&view.Paused)
	v.reading.Wait()

	named := strings.ToLower(v.Query.Get("named"))
	for _, row := range view.Series.Value {
		if strings.Contains(strings.ToLower(row.Handler), named) {
			view.Rows = append(view.Rows, row)
		}
	}
	view.Unlisted = max(len(view.Rows)-mostSeriesShown, 0)
	view.Rows = view.Rows[:len(view.Rows)-view.Unlisted]
	return v.showLive("recurring", "Recurring", view)
}

// handlerOn is a handler of one site's source.
type handlerOn struct {
	report.Place
	source, name string
}

// readSeries has the failing ones first.
func readSeries(ctx context.Context, scope operator.Scope) (rows []seriesRow, err error) {
	all, err := scope.Recurring(ctx, nil)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	seriesOf := map[handlerOn]int{}
	for _, series := range all {
		seriesOf[handlerOn{series.Place, series.Source.Name(), series.Handler}]++
	}
	failures, err := latestFailures(ctx, scope, all)
	for _, series := range all {
		handler := handlerOn{series.Place, series.Source.Name(), series.Handler}
		row := seriesRow{series, cmp.Or(series.StoppedAt, failures[failureOf{handler, series.Payload}])}
		// Successes are known by handler, so one may be another series'.
		if hasRecovered := seriesOf[handler] == 1 && series.Last != nil && report.DateTime(series.Last.At) > row.FailedAt; hasRecovered && series.StoppedID == 0 {
			row.FailedAt = ""
		}
		rows = append(rows, row)
	}
	isFailing := func(row seriesRow) int { return min(len(row.FailedAt), 1) }
	slices.SortStableFunc(rows, func(a, b seriesRow) int { return isFailing(b) - isFailing(a) })
	return rows, err
}

type failureOf struct {
	handler handlerOn
	payload string
}

// latestFailures has the time of each, as far as a short search finds them.
func latestFailures(ctx context.Context, scope operator.Scope, of []operator.Series) (map[failureOf]string, error) {
	const mostJobs, longest = 5000, 300 * time.Millisecond
	filter := report.Filter{Statuses: []string{report.Failed, report.Buried}}
	for _, series := range of {
		filter.Handlers = append(filter.Handlers, series.Handler)
	}
	filter.Handlers = slices.Compact(slices.Sorted(slices.Values(filter.Handlers)))
	found, err := scope.Search(ctx, filter, operator.Cursor{}, mostJobs, longest)
	latest := map[failureOf]string{}
	for _, job := range found.Jobs {
		key := failureOf{handlerOn{job.Place, job.Source, job.Handler}, job.Payload}
		latest[key] = max(latest[key], *cmp.Or(job.FailedAt, new("")))
	}
	return latest, err
}

func (v *visit) fetchPaused(into *pages.Answer[[]operator.PlacedPause]) {
	fetch(v, into, "paused", func(ctx context.Context, scope operator.Scope) ([]operator.PlacedPause, error) {
		return scope.PausedHandlers(ctx)
	})
}
