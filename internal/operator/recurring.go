package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// Series is work that recurs, with how it has gone.
type Series struct {
	report.Series
	// Last is nil if no run is known to have completed. It is that of its handler, unless it has a Schedule.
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
	for i, one := range all {
		if one.Schedule != nil {
			all[i].Last = one.ownLastRun()
		}
	}
	return all, err
}

// ownLastRun keeps the usual duration of the handler.
func (s Series) ownLastRun() *report.LastRun {
	at, err := time.Parse(time.DateTime, s.Schedule.SucceededAt)
	if err != nil {
		return nil
	}
	own := *cmp.Or(s.Last, &report.LastRun{Place: s.Place, Source: s.Source, Handler: s.Handler})
	own.At = at
	return &own
}

// Missing is that of source.MissReports.
func (s Scope) Missing(ctx context.Context, late time.Duration) ([]report.Series, error) {
	return gather(s, func(p part) ([]report.Series, error) {
		if reports, hasSchedules := p.reports().(source.MissReports); hasSchedules {
			return reports.Missing(ctx, late)
		}
		return nil, nil
	})
}

// SeriesRow is a series as `schedule list` has it. What it lacks is nil.
type SeriesRow struct {
	report.Place
	Source  string  `json:"source"`
	Name    *string `json:"name"`
	Handler string  `json:"handler"`
	Queue   *string `json:"queue"`
	Recurs  string  `json:"recurs"`
	CatchUp *string `json:"catch_up"`
	// State is "on", or why its next run is not as it recurs.
	State       string  `json:"state"`
	LastSuccess *string `json:"last_success"`
	NextRun     *string `json:"next_run"`
	Payload     string  `json:"payload"`
}

// Row is its own.
func (s Series) Row() SeriesRow {
	row := SeriesRow{Place: s.Place, Source: s.Source.Name(), Handler: s.Handler, Recurs: s.Recurs, State: s.State(), Payload: s.Payload}
	if own := s.Schedule; own != nil {
		row.Name, row.Queue, row.CatchUp = &own.Name, &own.Queue, &own.CatchUp
	}
	if s.Last != nil {
		row.LastSuccess = new(report.DateTime(s.Last.At))
	}
	if s.NextAt != "" {
		row.NextRun = &s.NextAt
	}
	return row
}

// State is that of its row.
func (s Series) State() string {
	own := cmp.Or(s.Schedule, &report.Schedule{})
	switch {
	case s.StoppedID != 0:
		return "stopped"
	case s.NextAt == "":
		return "paused"
	case own.Fault != "":
		return "cannot add its job: " + own.Fault
	case own.AwaitedID != 0:
		return fmt.Sprint("waits for job ", own.AwaitedID)
	case own.IsOverdue:
		return "overdue"
	case own.IsFailing:
		return fmt.Sprintf("job %d has failed", own.FailedID)
	case own.MissedAt != "":
		return "missed a run"
	}
	return "on"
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
