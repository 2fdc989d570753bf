// Package admission decides in the parent whether a job should start, so that one which should not
// is neither offered nor counted as demand. The claim has the last word on limits that the fleet shares.
//
// A Gate holds what is known. A Plan asks it about jobs in order and changes nothing, until Gate.Record.
package admission

import (
	"log/slog"
	"maps"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/handlers"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// Config is the limits that a gate keeps.
type Config struct {
	Budgets jobs.Budgets
	HasSite bool

	// UseProfiles has jobs admitted by the memory and time that their handlers have lately taken.
	UseProfiles bool
	// ProfileWindow is how far back a profile looks, and ProfileTTL how long one is used before it is read again.
	ProfileWindow, ProfileTTL time.Duration
	// MaxMemory is what a child may grow to, and MemoryHeadroom how much of that a job should leave free.
	MaxMemory, MemoryHeadroom int64

	// OneJob says that the pool runs a single job. FinishBy, unless zero, is when that should be done.
	OneJob   bool
	FinishBy time.Time

	// Bundle is the most jobs that a child claims at once.
	Bundle int
	// HandlerWait is how long jobs are left for another pool, if the children lack their handler.
	HandlerWait time.Duration

	Log *slog.Logger
}

// Gate is what is known of the limits. Its caller serialises its use.
type Gate struct {
	config Config

	pauses  pauses.List
	tickets map[*Ticket]struct{}
	// others is what is running outside this pool. It is nil while that has not been counted.
	others usages

	waits
	profiles
	quickness map[string]*quickness

	// fresh is the memory of a child that has run nothing, which every logged peak includes.
	fresh wire.Memory
	// room is the memory that jobs may still take, if roomKnown.
	room      int64
	roomKnown bool
	warned    map[warningKey]bool
}

// Ticket is a job that this pool has offered or is running, and so counts towards the limits.
type Ticket struct {
	Job jobs.Candidate
	Estimate
	claimed bool
	rate    jobtable.RateOrigin
	grown   int64 // how much of its need it has taken
}

// Estimate is the memory that a job is expected to take, by its handler's profile. Without one it is zero.
type Estimate struct {
	Kind handlers.Kind
	// Baseline is what a fresh child has of the job's peak, and Need the rest.
	Baseline, Need int64
}

// New makes a gate.
func New(config Config) *Gate {
	return &Gate{
		config: config, tickets: map[*Ticket]struct{}{}, warned: map[warningKey]bool{}, quickness: map[string]*quickness{},
		waits:    waits{standing: map[waitKey]wait{}, unattributed: map[waitKey]wait{}, watches: map[string]*watch{}},
		profiles: profiles{byHandler: map[string]*profile{}, wanted: make(chan struct{}, 1)},
	}
}

// SetBudgets takes the place of those in the config.
func (g *Gate) SetBudgets(budgets jobs.Budgets) { g.config.Budgets = budgets }

// SetPauses takes the handlers that are paused now.
func (g *Gate) SetPauses(list pauses.List) { g.pauses = list }

func (g *Gate) isPaused(c *jobs.Candidate) bool {
	_, isPaused := g.pauses.For(c.Handler, "")
	return isPaused
}

// Limited reports whether the job counts towards a limit that other pools share.
func (g *Gate) Limited(c *jobs.Candidate) bool {
	queueBudget, groupBudget := g.config.Budgets.Of(c)
	return c.HasGroupLimit() || queueBudget > 0 || groupBudget > 0
}

// Counted reports whether it is known what others are running.
func (g *Gate) Counted() bool { return g.others != nil }

// SetOthers records what other pools and the plugin's workers are running, if that was counted.
func (g *Gate) SetOthers(running []jobs.Candidate, counted bool) {
	g.others = nil
	if !counted {
		return
	}
	g.others = usages{}
	for i := range running {
		g.others.add(&running[i])
	}
}

// SetRoom records the memory that jobs may still take, and how much each running job has already taken.
func (g *Gate) SetRoom(room int64, known bool, grown map[*Ticket]int64) {
	g.room, g.roomKnown = room, known
	for t := range g.tickets {
		t.grown = grown[t]
	}
}

// Issue counts a job as running from now on.
func (g *Gate) Issue(c jobs.Candidate, rate jobtable.RateOrigin) *Ticket {
	t := &Ticket{Job: c, Estimate: g.estimate(g.byHandler[c.Handler]), rate: rate}
	g.tickets[t] = struct{}{}
	return t
}

// Confirm records which job the ticket's holder has come to, which may be one that stood in for the ticket's own.
func (g *Gate) Confirm(t *Ticket, c jobs.Candidate) {
	t.Job, t.claimed = c, true
	if p := g.byHandler[c.Handler]; p != nil {
		t.Estimate, p.waitingSince = g.estimate(p), time.Time{}
	}
	peak := t.Baseline + t.Need
	outgrowsAChild := peak+g.config.MemoryHeadroom > g.config.MaxMemory
	outgrowsThePool := g.roomKnown && len(g.tickets) == 1 && t.Need > g.room
	if t.Need > 0 && (outgrowsAChild || outgrowsThePool) {
		g.warnOnce(newWarning("the handler's recent peak is more than a fresh worker has room for; it runs all the same",
			c.Handler, "handler", c.Handler, "peak_mb", peak>>20))
	}
}

// Return ends a ticket's hold on the limits. It may be called again.
func (g *Gate) Return(t *Ticket) { delete(g.tickets, t) }

// MayStandIn reports whether a job may be claimed in place of the ticket's without being admitted itself.
func (g *Gate) MayStandIn(t *Ticket, c *jobs.Candidate) bool {
	lacksSite := c.NeedsSite() && !g.config.HasSite
	if lacksSite || g.Limited(c) || g.isPaused(c) {
		return false
	}
	if c.Handler == t.Job.Handler || !g.config.UseProfiles {
		return true
	}
	p := g.byHandler[c.Handler]
	hasProfile := p != nil && p.tried
	if !hasProfile || g.config.OneJob { // a single job is also admitted by its duration
		return false
	}
	return g.estimate(p).Need <= t.Need+g.config.MemoryHeadroom
}

// minSweep is the size from which a map that is keyed by users' names is swept of what is outdated.
const minSweep = 2000

// sweep deletes what is outdated each time that the map has doubled, so its cost for each entry is constant.
func sweep[K comparable, V any](entries map[K]V, at *int, outdated func(K, V) bool) {
	if len(entries) >= max(*at, minSweep) {
		maps.DeleteFunc(entries, outdated)
		*at = 2 * len(entries)
	}
}
