package operator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
)

// This file says why a pending job has not started. What the database shows, the job's source tries by the conditions that
// a pool finds jobs by. All else is a pool's own verdict, from its bulletin.

func (s Scope) whyWaiting(ctx context.Context, p part, job *report.Job) (*report.Waiting, error) {
	explainer, _ := p.reports().(source.WaitingReports)
	pools, err := s.PoolsFor(ctx, p.Place.SiteID, p.Source, job.Queue)
	if err != nil {
		return nil, err
	}
	if explainer != nil {
		waiting, err := explainer.Blocked(ctx, job)
		if waiting != nil && waiting.Reason == jobs.Paused && Sources.Of(p.Source).NeedsWordPress && !slices.ContainsFunc(pools, Machine.Serves) {
			waiting.Text += " But no running pool serves its source, so the site's own runner may start it."
		}
		if waiting != nil || err != nil {
			return waiting, err
		}
	}
	var able []Machine
	var trouble *report.Waiting
	for _, m := range pools {
		if why := s.troubleOf(m, p.Place.SiteID); why == nil {
			able = append(able, m)
		} else if trouble == nil || m.Serves() {
			trouble = why
		}
	}
	if len(able) == 0 {
		return cmp.Or(trouble, noPool(p.Source, job.Queue)), nil
	}
	for _, m := range able {
		waits := slices.DeleteFunc(slices.Clone(m.Bulletin.Waits), func(wait report.Wait) bool {
			isOtherSite := wait.SiteID != 0 && wait.SiteID != s.IDIn(m.Bulletin, p.Place.SiteID)
			return isOtherSite || wait.Source != p.Source
		})
		if waiting, err := firstThatApplies(ctx, waits, explainer, job); waiting != nil || err != nil {
			return waiting, err
		}
	}
	return whyNoWorker(able), nil
}

// PoolsFor lists the pools that have not stopped, and are meant to run the jobs of a queue on one of the sites.
func (s Scope) PoolsFor(ctx context.Context, siteID uint64, of jobs.Source, queue string) ([]Machine, error) {
	pools, err := s.LatestPools(ctx)
	return slices.DeleteFunc(pools, func(m Machine) bool {
		return m.HasStopped() || !m.Bulletin.HasSite(s.IDIn(m.Bulletin, siteID)) || !m.Bulletin.HasQueue(of, queue)
	}), err
}

func noPool(of jobs.Source, queue string) *report.Waiting {
	if Sources.Of(of).HasQueues {
		return report.Because(jobs.NoPool, "No running pool serves its queue %s.", queue)
	}
	return report.Because(jobs.NoPool, "No running pool serves the source %s on its site, so only the site's own runner can start it.", of.Name())
}

// troubleOf is nil for a pool that can start the site's jobs.
func (s Scope) troubleOf(m Machine, siteID uint64) *report.Waiting {
	failure, state := m.Bulletin.FailureOf(s.IDIn(m.Bulletin, siteID)), m.Facts().State
	switch {
	case m.IsSilent():
		return report.Because(jobs.NoPool, "No running pool serves it. The pool %s did, and has been silent for %s.", m.Machine, timetext.Span(m.Silence()))
	case !m.Serves():
		return report.Because(jobs.NoPool, "The pool %s is draining, and no other serves it.", m.Machine)
	case failure != nil:
		return report.Because(jobs.SiteFails, "Its site cannot run jobs on %s: %s", m.Machine, failure.Error)
	case state == report.ShortOfMemory:
		return report.Because(jobs.MemoryShort, report.MemoryIsShort)
	case state != "ready" && state != report.ResidentIsDown:
		return report.Because(jobs.PoolUnready, "The pool %s is not ready: %s.", m.Machine, state)
	}
	return nil
}

// Silence is SilentS.
func (m Machine) Silence() time.Duration { return time.Duration(m.SilentS * float64(time.Second)) }

// firstThatApplies takes an explainer that may be nil.
func firstThatApplies(ctx context.Context, waits []report.Wait, explainer source.WaitingReports, job *report.Job) (*report.Waiting, error) {
	for _, wait := range waits {
		waiting := &report.Waiting{Reason: wait.Reason, Text: wait.Text}
		applies, err := wait.JobID == job.ID || (wait.JobID == 0 && wait.Terms == ""), error(nil)
		if wait.Terms != "" && explainer != nil {
			applies, waiting.HeldBy, err = explainer.HeldBy(ctx, job, wait)
		}
		if applies || err != nil {
			return waiting, err
		}
	}
	return nil, nil
}

func whyNoWorker(able []Machine) *report.Waiting {
	busy := 0
	for _, m := range able {
		mayGrow := m.Facts().Busy < m.Bulletin.MaxWorkers && m.Bulletin.GrowthLacks == ""
		if mayGrow {
			return report.Because(jobs.Turn, "No pool reports anything that holds it back, so it starts in its turn.")
		}
		busy += m.Facts().Busy
	}
	for _, m := range able {
		if lacks := m.Bulletin.GrowthLacks; lacks == string(jobs.MemoryShort) {
			return report.Because(jobs.MemoryShort, "Every worker is busy (%d), and the pool %s has too little memory for another.", busy, m.Machine)
		} else if lacks != "" {
			return report.Because(jobs.WorkersBusy, "Every worker is busy (%d), and the pool %s has too few %s for another.", busy, m.Machine, lacks)
		}
	}
	return report.Because(jobs.WorkersBusy, "Every worker is busy (%d).", busy)
}
