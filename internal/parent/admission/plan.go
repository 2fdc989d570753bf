package admission

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// starveAfter is how long a job waits for memory before it keeps all others from starting.
const starveAfter = 10 * time.Second

// Hold is why a job does not start, and which jobs share that reason. The zero Hold admits.
type Hold struct {
	Reason jobs.Reason
	Filter sources.Filter
	// Stop says that nothing behind the job may start either. Without a reason, a fact is yet to be read.
	Stop bool
	// AskRate says that it depends on whose rate limit applies, which is yet to be read.
	AskRate bool
	// Lasts is how long the hold is sure to stand, where that is known.
	Lasts time.Duration
}

// Plan admits jobs in order, each as if those admitted before it had started.
type Plan struct {
	gate     *Gate
	now      time.Time
	running  int
	room     int64
	usage    map[limit]usage // of this pool
	reserved map[limit]bool
	tried    map[waitKey]bool
}

type limit struct{ queue, group string }

type usage struct{ jobs, cost int64 }

// Plan starts from what runs now.
func (g *Gate) Plan(now time.Time) *Plan {
	p := &Plan{gate: g, now: now, running: len(g.tickets), room: g.room}
	for t := range g.tickets {
		p.room -= max(t.Need-t.grown, 0)
	}
	return p
}

// Admit counts the job as started, or says why it must wait.
func (p *Plan) Admit(c *jobs.Candidate, rate sources.RateOrigin) Hold {
	g := p.gate
	limited := g.Limited(c)
	if hold := p.impossible(c); hold.Reason != "" {
		return hold
	}
	if hold := p.waiting(c, rate); hold != (Hold{}) {
		return hold
	}
	profile := g.useProfile(p.now, c.Handler)
	if limited && !g.counted || profile.awaited(p.now) {
		return Hold{Stop: true}
	}
	if limited {
		if reason := p.capacity(c); reason != "" {
			return Hold{Reason: reason, Filter: filterFor(reason, c)}
		}
	}
	if hold := p.resources(c, profile); hold.Reason != "" {
		return hold
	}
	p.running++
	if limited {
		count(p.usage, c)
	}
	return Hold{}
}

// impossible holds the jobs that this pool can never run.
func (p *Plan) impossible(c *jobs.Candidate) Hold {
	g := p.gate
	if !g.withSite && c.NeedsSite() {
		g.warnOnce("jobs of workflows, batches and state machines are left alone, since this pool has no site", "", "job", c.ID)
		return Hold{Reason: jobs.SiteRequired, Filter: filterFor(jobs.SiteRequired, c)}
	}
	filter := sources.Filter{}
	switch queueBudget, groupBudget := g.settings.Budgets.Of(c); {
	case queueBudget > 0 && c.Cost > queueBudget:
		filter.MinCost = queueBudget + 1
	case groupBudget > 0 && c.Cost > groupBudget:
		filter.Group, filter.MinCost = jobs.Fold(c.Group), groupBudget+1
	default:
		return Hold{}
	}
	g.warnOnce("the job costs more than its whole budget and stays pending", c.Queue+"\x00"+c.Group+"\x00"+c.Handler,
		"job", c.ID, "handler", c.Handler, "queue", c.Queue, "group", c.Group, "cost", c.Cost, "budget", filter.MinCost-1)
	return Hold{Reason: jobs.OverBudget, Filter: filter}
}

// capacity checks groups and budgets. A job that a budget holds reserves it against those behind,
// so that cheap jobs cannot starve a costly one.
func (p *Plan) capacity(c *jobs.Candidate) jobs.Reason {
	if p.usage == nil {
		p.usage, p.reserved = map[limit]usage{}, map[limit]bool{}
		for t := range p.gate.tickets {
			count(p.usage, &t.Candidate)
		}
	}
	queue, group := limit{queue: jobs.Fold(c.Queue)}, limit{group: jobs.Fold(c.Group)}
	switch queueBudget, groupBudget := p.gate.settings.Budgets.Of(c); {
	case c.Group != "" && c.GroupLimit > 0 && p.used(group).jobs >= c.GroupLimit:
		return jobs.GroupFull
	case groupBudget > 0 && (p.reserved[group] || p.used(group).cost+c.Cost > groupBudget):
		p.reserved[group] = true
		return jobs.GroupBudget
	case queueBudget > 0 && (p.reserved[queue] || p.used(queue).cost+c.Cost > queueBudget):
		p.reserved[queue] = true
		return jobs.QueueBudget
	}
	return ""
}

// used is what the whole fleet has of a limit.
func (p *Plan) used(key limit) usage {
	ours, others := p.usage[key], p.gate.others[key]
	return usage{ours.jobs + others.jobs, ours.cost + others.cost}
}

func count(used map[limit]usage, c *jobs.Candidate) {
	for _, key := range []limit{{queue: jobs.Fold(c.Queue)}, {group: jobs.Fold(c.Group)}} {
		used[key] = usage{used[key].jobs + 1, used[key].cost + c.Cost}
	}
}

// resources checks time and memory. With nothing running, memory holds no job back: waiting would free none.
func (p *Plan) resources(c *jobs.Candidate, profile *profile) Hold {
	s := p.gate.settings
	guarded := p.gate.roomKnown && p.running > 0
	if guarded && p.gate.room < 0 {
		return Hold{Reason: jobs.MemoryShort, Stop: true}
	}
	if profile == nil {
		return Hold{}
	}
	if s.Once && s.Timeout > 0 && profile.MeanDuration >= time.Millisecond && p.now.Sub(p.gate.began)+profile.MeanDuration+s.TimeHeadroom > s.Timeout {
		p.gate.warnOnce("the job is left, since its handler usually takes longer than --once has", c.Handler, "job", c.ID, "handler", c.Handler)
		return Hold{Reason: jobs.TimeShort, Filter: filterFor(jobs.TimeShort, c)}
	}
	_, need := p.gate.need(profile)
	if guarded && need > max(p.room, 0) {
		if profile.waitingSince.IsZero() || p.now.Sub(profile.lastHeld) > starveAfter {
			profile.waitingSince = p.now
		}
		profile.lastHeld = p.now
		return Hold{Reason: jobs.MemoryShort, Filter: filterFor(jobs.MemoryShort, c), Stop: p.now.Sub(profile.waitingSince) > starveAfter}
	}
	p.room -= need
	return Hold{}
}
