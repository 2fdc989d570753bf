package operator

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// Series is work that recurs, with how it has gone.
type Series struct {
	report.Series
	// Last is nil if no run of its handler is known to have completed.
	Last *report.LastRun
}

// Recurring lists the series of those handlers, or of all for none, with the next to run first.
func (s Scope) Recurring(ctx context.Context, handlers []string) ([]Series, error) {
	var all []Series
	for _, site := range s.Sites {
		ofSite, err := s.OfSite(site.ID).recurringOfSite(ctx, handlers)
		if err != nil {
			return nil, err
		}
		all = append(all, ofSite...)
	}
	const never = "z"
	slices.SortStableFunc(all, func(a, b Series) int { return cmp.Compare(cmp.Or(a.NextAt, never), cmp.Or(b.NextAt, never)) })
	return all, nil
}

func (s Scope) recurringOfSite(ctx context.Context, handlers []string) (all []Series, err error) {
	listed, err := gather(s, func(p part) ([]report.Series, error) {
		if reports, recurs := p.reports().(source.RecurringReports); recurs {
			return reports.Recurring(ctx, handlers)
		}
		return nil, nil
	})
	handlersOf := map[jobs.Source][]string{}
	for _, one := range listed {
		all = append(all, Series{Series: one})
		if !slices.Contains(handlersOf[one.Source], one.Handler) {
			handlersOf[one.Source] = append(handlersOf[one.Source], one.Handler)
		}
	}
	for name, own := range handlersOf {
		runs, err := s.Only(name).LastRuns(ctx, own)
		if err != nil {
			return nil, err
		}
		for i, one := range all {
			if at := slices.IndexFunc(runs, func(run report.LastRun) bool {
				return run.Source == one.Source && strings.EqualFold(run.Handler, one.Handler)
			}); at >= 0 {
				all[i].Last = &runs[at]
			}
		}
	}
	return all, err
}

// LastRuns has one for each site, source and handler of which a job has completed.
func (s Scope) LastRuns(ctx context.Context, handlers []string) (all []report.LastRun, err error) {
	positions := map[report.LastRun]int{}
	for _, driver := range sources.Drivers {
		reporter, knowsRuns := driver.(source.RunReporter)
		if !knowsRuns {
			continue
		}
		runs, err := reporter.LastRuns(ctx, s.partsFor(driver), handlers)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			key := report.LastRun{Place: run.Place, Source: run.Source, Handler: jobs.Fold(run.Handler)}
			at, isKnown := positions[key]
			if !isKnown {
				positions[key], all = len(all), append(all, run)
				continue
			}
			all[at].Usual = cmp.Or(all[at].Usual, run.Usual)
			if run.At.After(all[at].At) {
				all[at].At = run.At
			}
		}
	}
	return all, nil
}
