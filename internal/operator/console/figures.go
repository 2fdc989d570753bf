package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// figures is the attempts that have ended lately.
type figures struct {
	// Since is as it was asked for.
	Since string
	Stats pages.Answer[report.Stats]
}

func (v *visit) fetchFigures(f *figures) error {
	f.Since = cmp.Or(v.Query.Get("since"), "1h")
	since, err := v.console.config.ParseMoment(f.Since)
	if err != nil {
		return complain(http.StatusBadRequest, "Since is %.80q: %v.", f.Since, err)
	}
	fetch(v, &f.Stats, fmt.Sprint("stats ", since), func(ctx context.Context, scope operator.Scope) (report.Stats, error) {
		return scope.Stats(ctx, nil, since)
	})
	return nil
}

// handlerRow is a handler's figures as a table shows them.
type handlerRow struct{ report.HandlerStats }

// FailureRate is in percent.
func (h handlerRow) FailureRate() float64 {
	return 100 * float64(h.Failed) / float64(max(h.Failed+h.Completed, 1))
}

// FailsSlowly says that a failed attempt, as one that has timed out, is what puts it among the slowest.
func (h handlerRow) FailsSlowly() bool {
	return h.LongestFailureMS >= time.Second.Milliseconds() && (h.P95MS == nil || h.LongestFailureMS > *h.P95MS)
}

// About marks a figure that is estimated.
func (h handlerRow) About() string {
	if h.Estimated {
		return "≈"
	}
	return ""
}

// Total is that of all the handlers.
func (f *figures) Total() handlerRow { return handlerRow{f.Stats.Value.Total} }

// Handlers returns the first in an order: "slowest", "busiest", or else with the most failures.
func (f *figures) Handlers(order string, limit int) (rows []handlerRow) {
	all := slices.Clone(f.Stats.Value.Handlers)
	switch order {
	case "slowest":
		slices.SortFunc(all, report.SlowestFirst)
	case "busiest":
		slices.SortStableFunc(all, func(a, b report.HandlerStats) int { return int(b.Completed + b.Failed - a.Completed - a.Failed) })
	}
	for _, handler := range all[:min(len(all), limit)] {
		rows = append(rows, handlerRow{handler})
	}
	return rows
}

// Throughput is the chart of the attempts in each minute.
func (f *figures) Throughput() pages.Chart {
	completed, failed := pages.Series{Label: "completed", Colour: "working"}, pages.Series{Label: "failed", Colour: "error"}
	for _, step := range f.Stats.Value.Timeline {
		minutes := max(step.Covers.Minutes(), 1) // a few seconds say too little of their minute
		completed.Values = append(completed.Values, new(float64(step.Completed)/minutes))
		failed.Values = append(failed.Values, new(float64(step.Failed)/minutes))
	}
	return f.chart("throughput", "Completed and failed attempts a minute", completed, failed)
}

// Wait is the chart of the time from due to started.
func (f *figures) Wait() pages.Chart {
	wait := pages.Series{Label: "seconds", Colour: "waiting"}
	for _, step := range f.Stats.Value.Timeline {
		wait.Values = append(wait.Values, step.WaitS)
	}
	return f.chart("wait", "The mean wait in seconds", wait)
}

func (f *figures) chart(id, title string, series ...pages.Series) pages.Chart {
	chart := pages.Chart{ID: id, Title: title, Series: series, Top: 1}
	for _, step := range f.Stats.Value.Timeline {
		chart.Times = append(chart.Times, step.Began.Unix())
	}
	// A step is drawn up to the next point, so the last one needs one after it.
	if last := len(chart.Times) - 1; last >= 0 {
		chart.Times = append(chart.Times, chart.Times[last]+f.Stats.Value.StepS)
		for i, one := range chart.Series {
			chart.Series[i].Values = append(chart.Series[i].Values, one.Values[last])
		}
	}
	return chart
}

type handlerView struct {
	figures
	Order string
}

func (c *Console) handlers(v *visit) error {
	view := &handlerView{Order: strings.ToLower(v.Query.Get("order"))}
	if err := v.fetchFigures(&view.figures); err != nil {
		return err
	}
	return v.showLive("handlers", "Handlers", view)
}
