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

// placed is a pointer to a row that has a Place.
type placed[Row any] interface {
	*Row
	SetPlace(report.Place)
}

// gather joins the rows of every source of every site. The list is never nil, so that JSON shows none as [].
// It passes over a site of a network whose tables have been dropped since they were listed.
func gather[Row any, Pointer placed[Row]](s Scope, read func(part) ([]Row, error)) ([]Row, error) {
	all := []Row{}
	for _, site := range s.Sites {
		rows, err := gatherParts(s.partsOf(site), read)
		if err != nil {
			return nil, err
		}
		for i := range rows {
			Pointer(&rows[i]).SetPlace(site.Place())
		}
		all = append(all, rows...)
	}
	return all, nil
}

func gatherParts[Row any](ofSite []part, read func(part) ([]Row, error)) (all []Row, err error) {
	for _, p := range ofSite {
		rows, err := read(p)
		if err != nil && !p.keepsJobsElsewhere(err) {
			return nil, p.Explain(err)
		}
		all = append(all, rows...)
	}
	return all, nil
}

// Status counts the jobs of each queue of each site. It reads every row's index entry.
func (s Scope) Status(ctx context.Context, queues []string) ([]report.QueueStatus, error) {
	return gather(s, func(p part) ([]report.QueueStatus, error) { return p.reports().Count(ctx, queues) })
}

// Backlog is Status for the pending jobs alone, so its cost does not grow with the history.
func (s Scope) Backlog(ctx context.Context, queues []string) ([]report.QueueStatus, error) {
	return gather(s, func(p part) ([]report.QueueStatus, error) { return p.backlog(ctx, queues) })
}

// OverdueBacklog is Backlog without the sources that are sure to have nothing late.
func (s Scope) OverdueBacklog(ctx context.Context, late time.Duration) ([]report.QueueStatus, error) {
	return gather(s, func(p part) ([]report.QueueStatus, error) {
		if overdue, canTell := p.reports().(source.OverdueReports); canTell {
			return overdue.Overdue(ctx, late)
		}
		return p.backlog(ctx, nil)
	})
}

func (p part) backlog(ctx context.Context, queues []string) ([]report.QueueStatus, error) {
	if live, isLive := p.reports().(source.LiveReports); isLive {
		return live.Backlog(ctx, queues)
	}
	return p.reports().Count(ctx, queues)
}

// SumQueues adds up the rows of the same queue on a network's sites. Each of the queues gets a row, also if no site has one.
func (s Scope) SumQueues(bySite []report.QueueStatus, queues []string) []report.QueueStatus {
	if !s.IsNetwork() {
		return bySite
	}
	var empty []report.QueueStatus
	for _, d := range Sources.Among(s.Roster.Sources) {
		names := []string{d.Source.Name()}
		if d.HasQueues {
			names = queues
		}
		for _, name := range names {
			empty = append(empty, report.QueueStatus{Source: d.Source.Name(), Queue: name})
		}
	}
	return report.SumQueues(append(empty, bySite...))
}

// mostRunning bounds the list of a source that has no LiveReports.
const mostRunning = 300

// Running returns the first of each site's jobs that are running. It reads no payload.
func (s Scope) Running(ctx context.Context, queues []string) ([]report.RunningJob, error) {
	return gather(s, func(p part) (running []report.RunningJob, err error) {
		if live, isLive := p.reports().(source.LiveReports); isLive {
			return live.Running(ctx, queues)
		}
		rows, err := p.list(ctx, report.Filter{Queues: queues, Statuses: []string{report.Processing}}, mostRunning)
		for _, row := range rows {
			running = append(running, report.RunningJob{Ref: jobs.Ref{Source: p.Source, ID: row.ID}, Queue: row.Queue, Handler: row.Handler, Attempt: int(row.Attempts)})
		}
		return running, err
	})
}

func (p part) list(ctx context.Context, f report.Filter, limit int) (all []report.JobSummary, err error) {
	reports := p.reports()
	for from := uint64(0); ; {
		var rows []report.JobSummary
		rows, from, err = reports.Page(ctx, f, from, limit-len(all))
		all = append(all, rows...)
		if err != nil || from == 0 || len(all) == limit {
			return all, err
		}
	}
}

// List returns up to limit jobs of each source, from all the sites together: the newest, or those that are next.
func (s Scope) List(ctx context.Context, f report.Filter, limit int) ([]report.JobSummary, error) {
	list := func(p part) ([]report.JobSummary, error) { return p.list(ctx, f, limit) }
	if !s.IsNetwork() {
		return gather(s, list) // in each source's own order, which only ids of different sites lack
	}
	bySource := map[string][]report.JobSummary{}
	// It goes site by site, so that no more is held than one site's jobs beside those to be shown.
	for i := range s.Sites {
		one := s
		one.Sites = s.Sites[i : i+1]
		rows, err := gather(one, list)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			bySource[row.Source] = append(bySource[row.Source], row)
		}
		for _, d := range Sources {
			if kept := bySource[d.Source.Name()]; len(kept) > 2*limit {
				bySource[d.Source.Name()] = firstInList(d, kept, limit)
			}
		}
	}
	all := []report.JobSummary{}
	for _, d := range Sources {
		all = append(all, firstInList(d, bySource[d.Source.Name()], limit)...)
	}
	return all, nil
}

func firstInList(d report.Description, rows []report.JobSummary, limit int) []report.JobSummary {
	slices.SortStableFunc(rows, func(a, b report.JobSummary) int {
		if d.ListsNextFirst {
			return cmp.Compare(a.CreatedAt, b.CreatedAt) // one that is running has none
		}
		return cmp.Compare(b.CreatedAt, a.CreatedAt)
	})
	return rows[:min(len(rows), limit)]
}

// Inspect returns all that is stored of a job, and why it waits if it does. Only one of the sources and sites may have that id.
func (s Scope) Inspect(ctx context.Context, id uint64) (report.Inspection, error) {
	var found []report.Inspection
	var from part
	for _, p := range s.parts() {
		inspection, err := p.reports().Inspect(ctx, id)
		if err != nil && !p.keepsJobsElsewhere(err) {
			return report.Inspection{}, err
		}
		if inspection != nil {
			inspection.FindLastFailure()
			found, from = append(found, *inspection), p
		}
	}
	switch len(found) {
	case 0:
		return report.Inspection{}, report.UnknownJob(id)
	case 1:
		var err error
		if found[0].Status == report.Pending {
			found[0].Waiting, err = s.whyWaiting(ctx, from, &found[0].Job)
		}
		return found[0], err
	}
	var choices []string
	for _, inspection := range found {
		choices = append(choices, fmt.Sprintf("--source=%s for %.80s", inspection.Source, inspection.Handler))
	}
	return report.Inspection{}, fmt.Errorf("several sources have a job %d; give %s", id, strings.Join(choices, ", or "))
}

// Stats adds up each handler's attempts over the sites.
func (s Scope) Stats(ctx context.Context, queues []string, since report.Moment) (report.Stats, error) {
	if len(s.Sites) == 0 {
		return report.Stats{Handlers: []report.HandlerStats{}}, nil
	}
	now, err := report.DatabaseNow(ctx, s.DB)
	if err != nil {
		return report.Stats{}, err
	}
	tallies := report.NewTallies(since.From(now), now)
	for _, driver := range sources.Drivers {
		reporter, hasStats := driver.(source.StatsReporter)
		if !hasStats {
			continue
		}
		if err := reporter.AddStats(ctx, s.partsFor(driver), queues, since, tallies); err != nil {
			return report.Stats{}, err
		}
	}
	return tallies.Stats(), nil
}

// ToRecover narrows a network to the sites that may have jobs whose workers are gone.
func (s Scope) ToRecover(ctx context.Context) (Scope, error) {
	mayHaveJobs := map[uint64]bool{}
	for _, driver := range sources.Drivers {
		reporter, knowsClaims := driver.(source.ClaimReporter)
		if !knowsClaims {
			for _, site := range s.Only(driver.Sources()...).Sites {
				mayHaveJobs[site.ID] = true
			}
			continue
		}
		if !slices.ContainsFunc(driver.Sources(), s.Roster.Sources.Has) {
			continue
		}
		claimed, err := reporter.ClaimedSites(ctx, s.ownDB())
		if err != nil {
			return s, err
		}
		for _, id := range claimed {
			mayHaveJobs[id] = true
		}
	}
	return s.Where(func(site Member) bool { return mayHaveJobs[site.ID] }), nil
}

// Growth measures the tables that a purge would trim. A row is old from that age.
func (s Scope) Growth(ctx context.Context, age time.Duration) (all []report.Growth, err error) {
	for _, p := range s.parts() {
		purger, canPurge := p.reports().(source.JobPurger)
		if !canPurge {
			continue
		}
		tables, err := purger.Growth(ctx, age)
		if err != nil {
			return nil, err
		}
		all = append(all, tables...)
	}
	return all, nil
}
