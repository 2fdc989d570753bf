package attention

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// This file has the jobs that have failed for good within the last day, and are failed still.

// mostCauses is how many of a handler's are told apart. An error that names a person is a new cause each time.
const mostCauses = 3

func readFailed(ctx context.Context, site operator.Scope) (concerns []Concern, err error) {
	failures, err := site.Failures(ctx, report.Filter{Since: report.Moment{Ago: failedFor}})
	groups := slices.DeleteFunc(failures.Groups, isOperatorsDoing)
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	var handlers []string
	for _, group := range groups {
		handlers = append(handlers, group.Handler)
	}
	series, err := site.Recurring(ctx, slices.Compact(slices.Sorted(slices.Values(handlers))))
	concerns, groups = stoppedAmong(series), withoutRecovered(groups, series)
	// The oldest keep their places, so that a new cause does not turn an old one into news.
	slices.SortStableFunc(groups, func(a, b report.FailureGroup) int {
		return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.NewestID, b.NewestID))
	})
	var merged []report.FailureGroup
	causesOf := map[[2]string][]int{}
	for _, group := range groups {
		handler := [2]string{group.Source, jobs.Fold(group.Handler)}
		switch earlier := causesOf[handler]; {
		case len(earlier) > mostCauses:
			others := &merged[earlier[mostCauses]]
			others.Count, others.Last = others.Count+group.Count, max(others.Last, group.Last)
			continue
		case len(earlier) == mostCauses:
			group.Shape, group.Example = "", "various other errors"
		}
		causesOf[handler], merged = append(causesOf[handler], len(merged)), append(merged, group)
	}
	for _, group := range slices.Backward(merged) {
		c := failed(group)
		c.hidesOlder = failures.IsPartial
		concerns = append(concerns, c)
	}
	return concerns, err
}

func isOperatorsDoing(group report.FailureGroup) bool {
	return strings.HasSuffix(group.Shape, jobs.CancelledByOperator) || group.Shape == jobs.BuriedByOperator
}

// withoutRecovered leaves out the failures of a series that has completed since. One order's mail does not make up for another's,
// so that needs the handler to recur, and in one series only. A schedule knows which failure was its own.
func withoutRecovered(groups []report.FailureGroup, all []operator.Series) []report.FailureGroup {
	seriesOf := map[[2]string][]operator.Series{}
	for _, series := range all {
		key := [2]string{series.Source.Name(), series.Handler}
		seriesOf[key] = append(seriesOf[key], series)
	}
	return slices.DeleteFunc(groups, func(group report.FailureGroup) bool {
		own := seriesOf[[2]string{group.Source, group.Handler}]
		return slices.ContainsFunc(own, func(s operator.Series) bool {
			if s.Schedule != nil {
				return s.Schedule.FailedID == group.NewestID && !s.Schedule.IsFailing
			}
			return len(own) == 1 && s.Last != nil && report.DateTime(s.Last.At) > group.Last
		})
	})
}

// stoppedAmong has one concern for all of a handler's series that have stopped within the last day.
func stoppedAmong(all []operator.Series) (concerns []Concern) {
	for _, series := range all {
		at, _ := time.Parse(time.DateTime, series.StoppedAt)
		matter, source := matterOf(Stopped, series.Source.Name(), jobs.Fold(series.Handler)), series.Source.Name()
		if time.Since(at) > failedFor || slices.ContainsFunc(concerns, func(c Concern) bool { return c.Matter == matter }) {
			continue
		}
		concerns = append(concerns, Concern{
			Kind: Stopped, Matter: matter, Place: series.Place, Source: source, Handler: series.Handler, JobID: series.StoppedID, Since: at, LapsesAt: at.Add(failedFor),
			Text:    series.Handler + " has stopped recurring after a failure. A retry of its last run starts it again.",
			Mended:  series.Handler + " recurs again, or its last run has been deleted, which ends it for good.",
			Command: commandOn(series.Place, "inspect", fmt.Sprint(series.StoppedID), "--source="+source),
		})
	}
	return concerns
}

func failed(group report.FailureGroup) Concern {
	of, _ := operator.Sources.Named(group.Source)
	first, _ := time.Parse(time.DateTime, group.First)
	last, _ := time.Parse(time.DateTime, group.Last)
	how := "have been retried or deleted, or a later run has completed"
	if group.SiteID != 0 {
		how += ", or their site is no longer served"
	}
	return Concern{
		Kind: Failed, Matter: matterOf(Failed, group.Source, jobs.Fold(group.Handler), jobs.Fold(group.Shape)), Place: group.Place,
		Source: group.Source, Handler: group.Handler, Count: group.Count, JobID: group.NewestID, Since: first, Last: last, LapsesAt: last.Add(failedFor),
		Text:    FailedText(group.Source, group.Handler, group.Count),
		Mended:  fmt.Sprintf("The failed %s of %s %s.", report.Descriptions{of}.Plurals("and"), group.Handler, how),
		Command: commandOn(group.Place, "inspect", fmt.Sprint(group.NewestID), "--source="+group.Source), Detail: group.Example, Shape: group.Shape,
	}
}

// FailedText is the Text of such a concern, for any count.
func FailedText(source, handler string, count int64) string {
	of, _ := operator.Sources.Named(source)
	return fmt.Sprintf("%s of %s failed for good.", of.Jobs(count), handler)
}
