package pool

import (
	"errors"
	"time"
)

// This file ends the modes that end by themselves.

// mostLastExits ends a flush on a site that adds a job whenever PHP exits.
const mostLastExits = 10

func (p *Pool) drainIfOutOfWork(now time.Time) {
	if !p.config.endsByItself() {
		return
	}
	// Such a run lasts until no job can start, so it would try the same jobs for good.
	if trouble := p.trouble(); trouble.Permanent {
		p.giveUp(now, errors.New(trouble.Why))
		return
	}
	// Otherwise chance would decide whether a run without jobs reports a worker that cannot start.
	awaitsFirstChild := !p.restarts.everBooted && p.count((*child).booting) > 0
	switch {
	case awaitsFirstChild || !p.nothingBesideChildren() || p.count(p.mayAddJobs) > 0:
	case p.hasHadItsOneJob():
		p.drainAndExit(now)
	case !p.config.Backlog.Exhausted(now, p.quietSince()):
	case !p.config.Flush || p.count(p.mayHaveShutdownWork) == 0:
		p.drainAndExit(now)
	case p.lastExits == mostLastExits:
		p.config.Log.Warn("the site's shutdown hooks keep adding jobs, so any that they add now are left")
		p.drainAndExit(now)
	default:
		p.letShutdownWorkRun(now)
	}
}

func (p *Pool) hasHadItsOneJob() bool { return p.config.OneJob && p.claimedAny }

// quietSince is from when neither a child nor the parent's own work has done anything that may add jobs.
func (p *Pool) quietSince() time.Time {
	if ended := p.config.Background.LastEnded(); ended.After(p.lastActivity) {
		return ended
	}
	return p.lastActivity
}

func (p *Pool) mayAddJobs(c *child) bool {
	runsShutdownWork := c.retiring() && p.mayHaveShutdownWork(c)
	return c.busy() || c.working() || (p.config.Flush && runsShutdownWork)
}

func (p *Pool) mayHaveShutdownWork(c *child) bool { return p.config.Start.Site != nil && c.jobsRun > 0 }

// letShutdownWorkRun lets the children go that have run jobs, so that the flush can still run what their exits add.
func (p *Pool) letShutdownWorkRun(now time.Time) {
	p.lastExits++
	for _, c := range p.children {
		if p.mayHaveShutdownWork(c) {
			c.retire(now, reasonDrained)
		}
	}
}

// isWindingDown says that a flush has let children go, and has no job to start others for.
func (p *Pool) isWindingDown(now time.Time) bool {
	return p.lastExits > 0 && p.demand(now).Startable == 0
}
