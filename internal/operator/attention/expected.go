package attention

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
)

// This file has the handlers that have not completed a job as often as --expect asks.

// runsRead is when the handlers last did.
type runsRead struct {
	runs []report.LastRun
	at   time.Time
	took time.Duration
}

// rereadRunsAfter is for a site whose first run is news. Any other run only makes an expectation that holds hold longer.
const rereadRunsAfter = 10 * time.Minute

// longestRunsRest is for a network, where each site's runs are read apart.
const longestRunsRest = 15 * time.Second

func (r *Reviewer) addExpected(ctx context.Context, review *Review, scope operator.Scope, rules rules) error {
	if len(rules.expect) == 0 {
		return nil
	}
	now := time.Now()
	awaitsRun := slices.ContainsFunc(rules.expect, r.runs.lacks) || len(broken(now, rules, r.runs.runs)) > 0
	hasRested := now.Sub(r.runs.at) >= min(restPerRead*r.runs.took, longestRunsRest)
	if (awaitsRun && hasRested) || now.Sub(r.runs.at) >= rereadRunsAfter {
		var handlers []string
		for _, expected := range rules.expect {
			handlers = append(handlers, expected.Handler)
		}
		runs, err := scope.LastRuns(ctx, handlers)
		if err != nil {
			return err
		}
		r.runs = runsRead{runs, now, time.Since(now)}
	}
	for _, expected := range rules.expect {
		if !r.runs.lacks(expected) {
			review.Completed = append(review.Completed, expected.Handler)
		}
	}
	review.Concerns = append(review.Concerns, broken(r.runs.at, rules, r.runs.runs)...)
	return nil
}

func (read runsRead) lacks(expected operator.Expectation) bool {
	return !slices.ContainsFunc(read.runs, func(run report.LastRun) bool { return jobs.Fold(run.Handler) == jobs.Fold(expected.Handler) })
}

// broken expects a handler on each site where it has ever completed, and on some site if no pool knows that it has.
func broken(now time.Time, rules rules, runs []report.LastRun) (concerns []Concern) {
	for _, expected := range rules.expect {
		lastOn := map[report.Place]time.Time{}
		for _, run := range runs {
			if jobs.Fold(run.Handler) == jobs.Fold(expected.Handler) && run.At.After(lastOn[run.Place]) {
				lastOn[run.Place] = run.At
			}
		}
		how := "last completed %s ago"
		if len(lastOn) == 0 && !slices.Contains(rules.completed, expected.Handler) {
			lastOn[report.Place{}], how = expected.Since, "has not completed in the %s since it was first expected"
		}
		for _, place := range slices.SortedFunc(maps.Keys(lastOn), func(a, b report.Place) int { return cmp.Compare(a.SiteID, b.SiteID) }) {
			if gap := now.Sub(lastOn[place]); gap > expected.Every+rules.lag {
				concerns = append(concerns, Concern{
					Kind: Expected, Matter: matterOf(Expected, expected.Handler, place.Site), Place: place, Handler: expected.Handler, Since: lastOn[place].Add(expected.Every),
					Text:    fmt.Sprintf("%s must complete every %s, and "+how+".", expected.Handler, timetext.Span(expected.Every), timetext.Span(gap)),
					Mended:  expected.Handler + " has completed, or is no longer expected to.",
					Command: commandOn(place, "list", "--sources=all", "--handler="+expected.Handler),
				})
			}
		}
	}
	return concerns
}
