package pool

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// exit is how a child's process ended.
type exit struct {
	clean bool
	// how is its status or signal, and printed the end of its output.
	how, printed string
	// journal is that of its last bundle, if it has had one.
	journal []wire.Entry
}

// reasonFor classifies an exit once, for the restart policy, the log and the job's error alike.
func (c *child) reasonFor(e exit) (exitReason, slog.Level) {
	// A retiring child with no job may have been killed by us, and has cost nothing.
	wasStillNeeded := !c.retiring() || c.busy()
	crashed := c.running() || (!e.clean && wasStillNeeded)
	switch {
	case c.booting():
		return reasonBootFailed, slog.LevelInfo
	case c.beingCutShort() || c.reason == reasonFrozen:
		return cmp.Or(c.reason, reasonStuck), slog.LevelWarn
	case crashed:
		return reasonCrashed, slog.LevelError
	}
	return cmp.Or(c.reason, reasonSignalled), slog.LevelInfo
}

func (p *Pool) onExit(now time.Time, c *child, e exit) {
	p.children = slices.DeleteFunc(p.children, func(other *child) bool { return other == c })
	p.restarts.vacatedAt = now
	p.sampler.noteChange()
	if p.mayHaveShutdownWork(c) {
		p.lastActivity = now
	}
	reason, level := c.reasonFor(e)
	switch reason {
	case reasonBootFailed:
		p.onBootFailure(now, cmp.Or(c.bootError, "it ended before it was ready: "+e.how+" "+e.printed), c.metMaintenance)
	case reasonCrashed:
		p.restarts.noteCrash(now, now.Sub(c.readyAt))
	}
	p.config.Observer.Exited(string(reason))
	p.config.Log.Log(context.Background(), level, "worker exited", "pid", c.process.pid(), "reason", string(reason), "how", e.how, "jobs", c.jobsRun)
	if c.busy() {
		p.settleOrphan(c, p.deathOf(c, now, e))
	}
}

func (p *Pool) onBootFailure(now time.Time, why string, isMaintenance bool) {
	isReloading := p.count(func(c *child) bool { return c.serving() && c.replaceFor == reasonReload }) > 0
	switch {
	case why == p.restarts.bootError: // that has been said
	case isMaintenance:
		p.config.Log.Info("the site is in maintenance mode, so jobs wait", "why", why)
	case isReloading:
		p.config.Log.Error("reload failed; the old workers go on, and it is tried again", "error", why)
	default:
		p.config.Log.Error("a worker failed to start; trying again", "error", why)
	}
	p.restarts.noteBootFailure(now, why, isMaintenance)
	if p.config.endsByItself() && p.count((*child).serving) == 0 {
		p.giveUp(now, errors.New("a worker failed to start: "+why))
	}
}

// death says what to record for the claim that a dead child may have left.
func (p *Pool) deathOf(c *child, now time.Time, e exit) jobs.Death {
	death := jobs.Death{Owner: c.owner, Site: c.site(), MayHaveBundle: p.config.Start.Bundles != nil}
	if c.offer != nil {
		death.Sources = append(death.Sources, c.offer.Source)
	}
	if c.job == nil {
		return death
	}
	death.Sources, death.Started = append(death.Sources, c.job.Source), new(c.job.Ref())
	if c.job.hasBundle {
		readJournal(&death, c.job.Source, e.journal)
	}
	if c.beingCutShort() {
		death.Ending = jobs.Ending{Failure: c.job.end.Failure, Result: c.job.end.Result}
		// A Go handler that would not return has printed through its child.
		if failure := death.Ending.Failure; failure != nil && failure.Output == "" {
			failure.Output = jobs.EndOfOutput(e.printed)
		}
		return death
	}
	death.Ending.Failure = &jobs.Failure{
		Message: "the worker died during the job: " + e.how, Class: jobs.ClassCrash, Trace: e.printed, Duration: now.Sub(c.job.startedAt),
	}
	return death
}

// settleOrphan has the claim of a dead child settled, beside the loop. Its jobs stay taken until then.
func (p *Pool) settleOrphan(c *child, death jobs.Death) {
	p.orphans++
	go func() {
		p.post(context.Background(), orphanSettled{c, p.config.Settle(death)})
	}()
}

func (p *Pool) onOrphanSettled(now time.Time, c *child, settled []*jobs.Finished) {
	p.orphans--
	p.lastActivity = now
	if c.job != nil {
		p.config.Backlog.Resolve(now, c.job.offer, source.Settled{})
	}
	if c.offer != nil {
		p.config.Backlog.Resolve(now, c.offer, source.Withdrawn{})
	}
	if c.job != nil && c.job.wasCancelled() {
		settled = slices.DeleteFunc(settled, func(finished *jobs.Finished) bool { return finished.Job.ID == c.job.ID })
		settled = append(settled, &jobs.Finished{
			Job: c.job.Candidate, Site: c.site(), Outcome: jobs.Buried, Refused: true, Cancelled: true, Working: now.Sub(c.job.startedAt),
		})
	}
	for _, finished := range settled {
		p.account(now, finished, true)
	}
}
