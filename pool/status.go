package pool

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Status is a pool at one moment.
type Status struct {
	Booting, Idle, Busy, Stopping int
	Min, Max, Target              int
	Reason                        string // for the target
	Unready                       string // why the pool cannot take work; empty if it can
	Headroom                      memory.Headroom
	Running                       []RunningJob
	Sites                         *SiteCount // nil without a network
	History                       []SizeSample
	// ActiveAt is when a worker last claimed or settled a job, or ended a PHP process.
	ActiveAt time.Time
	// Startable counts the jobs that only lack a worker, up to mostCounted. It is nil if the pool cannot tell, or is draining.
	Startable *int
	// Reloads counts those that have begun. IsReloading lasts until a worker of the last one is ready, or has failed to start.
	Reloads     int
	IsReloading bool
	// SiteFailure is why workers cannot load the pool's only site, if they cannot. IsUpdating says that it is in maintenance mode.
	SiteFailure string
	IsUpdating  bool
	// GrowthLacks is the resource for want of which it starts no further worker, if there is one.
	GrowthLacks string
	// Exits says that it is draining, and will not wait for a signal after that.
	Exits bool
}

// mostCounted is as many as a source is sure to have in hand.
const mostCounted = 64

// RunningJob is one that a child has.
type RunningJob struct {
	jobs.Candidate
	Site jobs.Site
	For  time.Duration
}

// The reasons for being unready that keep no job from starting soon.
const (
	// Starting is also the Trouble of a database that is yet to be tried.
	Starting      = "the first worker is starting"
	memoryIsShort = report.ShortOfMemory
)

// InMaintenance is the reason for being unready while WordPress is being updated.
const InMaintenance = "the site is in maintenance mode"

// The reasons for being unready of a pool on its way out.
const (
	Draining = "draining"
	Stopped  = "stopped"
)

// IsFit reports whether the pool can be expected to start jobs.
func (s Status) IsFit() bool {
	return s.Unready == "" || s.Unready == Starting || s.Unready == memoryIsShort || s.Unready == report.ResidentIsDown
}

// SizeSample is a second of a pool's recent past.
type SizeSample struct{ Size, Busy int }

// historySeconds is how many of them are kept.
const historySeconds = 300

// Status asks the loop how the pool is, so an answer also shows that the loop turns.
func (p *Pool) Status(ctx context.Context) (Status, error) {
	answer := make(chan Status, 1)
	p.post(ctx, statusAsked{answer})
	select {
	case status := <-answer:
		return status, nil
	case <-p.stopped:
		return Status{Unready: Stopped, Exits: true}, nil
	case <-ctx.Done():
		return Status{}, errors.New("the supervisor's loop does not answer")
	}
}

func (p *Pool) fullStatus(now time.Time) Status {
	status := p.status(now)
	status.History = slices.Clone(p.size.history)
	status.Reloads, status.IsReloading, status.Exits = p.reloads, p.isReloading(), p.drain.thenExit
	status.GrowthLacks = p.growthLacks()
	if !p.drain.begun() && !p.trouble().StopsClaims {
		if p.config.Start.Site != nil && p.config.Sites == nil && !p.restarts.needsRebuild() {
			status.SiteFailure, status.IsUpdating = p.restarts.bootError, p.restarts.awaitsUpdate()
		}
		if count, isKnown := p.config.Backlog.Startable(now, mostCounted); isKnown {
			status.Startable = &count
		}
	}
	for _, c := range p.children {
		if c.job != nil {
			status.Running = append(status.Running, RunningJob{c.job.Candidate, c.site(), now.Sub(c.job.startedAt)})
		}
	}
	return status
}

// status leaves out what only others ask for.
func (p *Pool) status(now time.Time) Status {
	status := Status{
		Min: p.config.Size.Min, Max: p.config.Size.Max, Target: p.size.target.Size, Reason: p.size.target.Reason, Headroom: p.memory.last.Headroom,
		ActiveAt: p.lastActivity,
	}
	for _, c := range p.children {
		switch c.state {
		case booting:
			status.Booting++
		case idle:
			status.Idle++
		case stopping:
			status.Stopping++
		default:
			status.Busy++
		}
	}
	switch {
	case p.drain.begun():
		status.Reason, status.Target = "draining", 0
	case p.memory.refusing:
		status.Reason = memoryIsShort
	}
	if p.config.Sites != nil {
		status.Sites = new(p.config.Sites.Count())
	}
	status.Unready = p.whyUnready(now, &status)
	return status
}

func (p *Pool) growthLacks() string {
	if p.memory.refusing {
		return string(jobs.MemoryShort)
	}
	return p.size.shortOf
}

func (p *Pool) whyUnready(now time.Time, status *Status) string {
	noChildIsReady := status.Idle+status.Busy == 0
	isStalled := noChildIsReady || p.siteIsBroken()
	awaitsFirstChild := !p.restarts.everBooted && p.config.Size.Min > 0
	switch trouble := p.trouble(); {
	case p.drain.begun():
		return Draining
	case trouble.Why != "":
		return trouble.Why
	case p.claims.keepFailing(now, p.config.Lease):
		return "claims fail: " + p.claims.why
	case p.restarts.needsRebuild() && noChildIsReady:
		return "workers fail to start, since " + p.restarts.mismatch
	case p.restarts.awaitsUpdate() && isStalled:
		return InMaintenance
	case p.restarts.failing() && isStalled:
		return "workers fail to start; see the log"
	case status.Sites != nil && status.Sites.NoneLoads:
		return "no site loads; see the log"
	case noChildIsReady && awaitsFirstChild:
		return Starting
	case p.memory.underPressure(now):
		return memoryIsShort
	case p.residentIsDown():
		return report.ResidentIsDown
	}
	return ""
}

// siteIsBroken says that the children which are left have a site only until their jobs end.
func (p *Pool) siteIsBroken() bool {
	renews := p.config.Start.Site != nil && p.config.Start.Isolation.Renews()
	return renews && !p.restarts.needsRebuild() && p.restarts.bootFailures > 1 && p.surplus() < 0
}

func (p *Pool) sampleSize(now time.Time) {
	s := &p.size
	if now.Sub(s.sampledAt) < time.Second {
		return
	}
	s.sampledAt = now.Truncate(time.Second)
	s.history = append(s.history, SizeSample{Size: len(p.children), Busy: p.count((*child).busy)})
	s.history = s.history[max(len(s.history)-historySeconds, 0):]
}
