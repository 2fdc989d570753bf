package admission

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// Verdict is what is to become of a job for now.
type Verdict int

// The verdicts.
const (
	Start           Verdict = iota
	Hold                    // it waits, and the jobs behind it may pass
	HoldAll                 // it waits, and so does every job behind it
	AwaitCount              // nothing can be said of it or of those behind it, until other pools' jobs have been counted
	AwaitProfile            // the same, until its handler's profile has been read
	AwaitRateOrigin         // it depends on whose rate limit the job has, which is yet to be read
)

// Decision is a verdict. For Hold and HoldAll it also says why.
type Decision struct {
	Verdict Verdict
	Reason  jobs.Reason
	// Filter picks out the jobs that are held for the same reason.
	Filter jobtable.Filter
	// Lasts is how long the hold is sure to stand, where that is known.
	Lasts time.Duration
	// need is the memory that the job is expected to take.
	need int64
}

func hold(reason jobs.Reason, c *jobs.Candidate) Decision {
	return Decision{Verdict: Hold, Reason: reason, Filter: filterFor(reason, c)}
}

func filterFor(reason jobs.Reason, c *jobs.Candidate) jobtable.Filter {
	switch reason {
	case jobs.GroupFull:
		return jobtable.Filter{Group: jobs.Fold(c.Group), MaxLimit: c.GroupLimit}
	case jobs.GroupBudget:
		return jobtable.Filter{Group: jobs.Fold(c.Group), MinCost: 1}
	case jobs.QueueBudget:
		return jobtable.Filter{MinCost: 1}
	case jobs.SiteRequired:
		return jobtable.Filter{NeedsSite: true}
	case jobs.HandlerDown, jobs.HandlerUnknown:
		return jobtable.Filter{ExactHandler: c.Handler}
	}
	return jobtable.Filter{Handler: jobs.Fold(c.Handler)}
}

// Plan admits jobs in order, each as if those admitted before it had started.
type Plan struct {
	gate *Gate
	now  time.Time
	// OnlyExplains has a job count as held in the moment in which its handler is to be tried again.
	OnlyExplains bool

	running  int
	room     int64
	ours     usages         // counted when a limited job first needs it
	reserved map[limit]bool // the budgets that a held job is waiting for
	tried    map[waitKey]bool

	// What the plan has come across, for Record.
	handlersInUse []string
	heldForMemory []*profile
	waitsOver     []waitKey
	warnings      []warning
}

// Plan starts from what runs now.
func (g *Gate) Plan(now time.Time) *Plan {
	p := &Plan{gate: g, now: now, running: len(g.tickets), room: g.room}
	for t := range g.tickets {
		p.room -= max(t.Need-t.grown, 0)
	}
	return p
}

// Record acts on what a plan has come across: it asks for profiles, counts how long jobs have waited
// for memory, forgets waits that are over, and gives warnings.
func (g *Gate) Record(p *Plan) {
	for _, handler := range p.handlersInUse {
		g.useProfile(p.now, handler)
	}
	for _, held := range p.heldForMemory {
		held.waitingSince, held.lastHeld = held.waitBegan(p.now), p.now
	}
	for _, key := range p.waitsOver {
		delete(g.standing, key)
	}
	for _, w := range p.warnings {
		g.warnOnce(w)
	}
}

// Admit counts the job as started, or says why it must wait.
func (p *Plan) Admit(c *jobs.Candidate, rate jobtable.RateOrigin) Decision {
	decision := p.Judge(c, rate)
	if decision.Verdict != Start {
		return decision
	}
	p.running++
	p.room -= decision.need
	if p.gate.Limited(c) {
		p.ours.add(c)
	}
	return decision
}

// Judge is Admit without the counting.
func (p *Plan) Judge(c *jobs.Candidate, rate jobtable.RateOrigin) Decision {
	if p.gate.isPaused(c) {
		return hold(jobs.Paused, c)
	}
	decision := p.checkPossible(c)
	if decision.Verdict == Start {
		decision = p.checkWaits(c, rate)
	}
	if decision.Verdict != Start {
		return decision
	}

	profile, awaited := p.profileOf(c.Handler)
	limited := p.gate.Limited(c)
	if limited && !p.gate.Counted() {
		return Decision{Verdict: AwaitCount}
	}
	if awaited {
		return Decision{Verdict: AwaitProfile}
	}
	if limited {
		reason := p.checkCapacity(c)
		if reason != "" {
			return hold(reason, c)
		}
	}

	need := p.gate.estimate(profile).Need
	decision = p.checkResources(c, profile, need)
	decision.need = need
	return decision
}

// checkPossible holds the jobs that this pool can never run.
func (p *Plan) checkPossible(c *jobs.Candidate) Decision {
	config := &p.gate.config
	if c.NeedsSite() && !config.HasSite {
		p.warn("jobs of workflows, batches and state machines are left alone, since this pool has no site", "", "job", c.ID)
		return hold(jobs.SiteRequired, c)
	}
	var filter jobtable.Filter
	switch queueBudget, groupBudget := config.Budgets.Of(c); {
	case queueBudget > 0 && c.Cost > queueBudget:
		filter.MinCost = queueBudget + 1
	case groupBudget > 0 && c.Cost > groupBudget:
		filter.Group, filter.MinCost = jobs.Fold(c.Group), groupBudget+1
	default:
		return Decision{Verdict: Start}
	}
	p.warn("the job costs more than its whole budget and stays pending", c.Queue+"\x00"+c.Group+"\x00"+c.Handler,
		"job", c.ID, "handler", c.Handler, "queue", c.Queue, "group", c.Group, "cost", c.Cost, "budget", filter.MinCost-1)
	return Decision{Verdict: Hold, Reason: jobs.OverBudget, Filter: filter}
}

func (p *Plan) warn(message, subject string, pairs ...any) {
	if w := newWarning(message, subject, pairs...); !p.gate.warned[w.warningKey] {
		p.warnings = append(p.warnings, w)
	}
}
