package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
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

// Name is empty unless it is one of the pool's schedules.
func (r seriesRow) Name() string { return cmp.Or(r.Schedule, &report.Schedule{}).Name }

// IsBehind says that it is a schedule whose ticks do not get their jobs.
func (r seriesRow) IsBehind() bool {
	own := r.Schedule
	return own != nil && r.NextAt != "" && (own.MissedAt != "" || own.Fault != "" || own.AwaitedID != 0 || own.IsOverdue)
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
		if strings.Contains(strings.ToLower(row.Handler+"\n"+row.Name()), named) {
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
		// Where successes are known by handler, one may be another series'.
		isOwnSuccess := seriesOf[handler] == 1 || series.Schedule != nil
		if hasRecovered := isOwnSuccess && series.Last != nil && report.DateTime(series.Last.At) > row.FailedAt; hasRecovered && series.StoppedID == 0 {
			row.FailedAt = ""
		}
		rows = append(rows, row)
	}
	isFailing := func(row seriesRow) int {
		if row.FailedAt != "" || row.IsBehind() {
			return 1
		}
		return 0
	}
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
		key := failureOf{handlerOn{job.Place, job.Source, job.Handler}, string(jobs.AsDispatched([]byte(job.Payload)))}
		latest[key] = max(latest[key], *cmp.Or(job.FailedAt, new("")))
	}
	return latest, err
}

func (v *visit) fetchPaused(into *pages.Answer[[]operator.PlacedPause]) {
	fetch(v, into, "paused", func(ctx context.Context, scope operator.Scope) ([]operator.PlacedPause, error) {
		return scope.PausedHandlers(ctx)
	})
}

// ToggleSchedule is the button of a schedule's row. To pause its handler would leave its job pending, and its ticks missed.
func (v *visit) ToggleSchedule(row seriesRow) pauseButton {
	label := "Pause"
	if row.NextAt == "" {
		label = "Resume"
	}
	fields := [][2]string{{"source", row.Source.Name()}, {"schedule", exactly(row.Name())}}
	if row.SiteID != 0 {
		fields = append(fields, [2]string{"site", fmt.Sprint(row.SiteID)})
	}
	return pauseButton{Label: label, Title: label + " the schedule " + row.Name(), Action: strings.ToLower(label), Back: v.Here(), Fields: fields}
}
