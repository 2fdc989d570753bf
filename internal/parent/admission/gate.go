// Package admission decides in the parent whether a job should start, so that one which should not
// is neither offered nor counted as demand. The claim has the last word on limits that the fleet shares.
package admission

import (
	"maps"
	"time"

	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/handlers/executable"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// Gate is what is known of the limits. Its caller serialises its use.
type Gate struct {
	settings *settings.Settings
	withSite bool
	log      *slog.Logger
	began    time.Time

	tickets map[*Ticket]struct{}
	others  map[limit]usage // what is in processing elsewhere; meaningful if counted
	counted bool

	waits map[waitKey]wait
	// unattributed are refusals by a rate limit, of which it is yet to be read whose limit it was.
	unattributed map[waitKey]wait
	sweepWaitsAt int

	profiles        map[string]*profile
	unread, stale   []string // the handlers whose profiles are wanted, in order
	profileWanted   chan struct{}
	sweepProfilesAt int

	baselines  Baselines
	goHandlers map[string]bool
	room       int64
	roomKnown  bool
	warned     map[warning]bool
}

// Ticket is a job that this pool has offered or is running.
type Ticket struct {
	jobs.Candidate
	Kind     Kind
	Need     int64 // memory beyond a fresh worker's, by its profile
	Baseline int64 // what a fresh worker has of its peak
	Claimed  bool
	rate     sources.RateOrigin
	grown    int64
}

// Kind is the kind of a handler.
type Kind int

// The kinds.
const (
	PHP Kind = iota
	Go
	Executable
)

// Baselines is the memory of a fresh worker, which every logged peak includes.
type Baselines struct{ Go, PHP int64 }

// New makes a gate.
func New(s *settings.Settings, withSite bool, log *slog.Logger) *Gate {
	return &Gate{
		settings: s, withSite: withSite, log: log, began: time.Now(), tickets: map[*Ticket]struct{}{},
		waits: map[waitKey]wait{}, unattributed: map[waitKey]wait{},
		profiles: map[string]*profile{}, profileWanted: make(chan struct{}, 1),
		goHandlers: map[string]bool{}, warned: map[warning]bool{},
	}
}

// Limited reports whether the job counts towards a limit that other pools share.
func (g *Gate) Limited(c *jobs.Candidate) bool {
	queueBudget, groupBudget := g.settings.Budgets.Of(c)
	return c.Group != "" && c.GroupLimit > 0 || queueBudget > 0 || groupBudget > 0
}

// Counted reports whether it is known what others are running.
func (g *Gate) Counted() bool { return g.counted }

// SetOthers records what other pools and the plugin's workers are running, if that was asked.
func (g *Gate) SetOthers(jobs []jobs.Candidate, counted bool) {
	g.others, g.counted = nil, counted
	if !counted {
		return
	}
	g.others = map[limit]usage{}
	for i := range jobs {
		count(g.others, &jobs[i])
	}
}

// Issue counts a job as running from now on.
func (g *Gate) Issue(c jobs.Candidate, rate sources.RateOrigin) *Ticket {
	t := &Ticket{Candidate: c, rate: rate}
	g.tickets[t] = struct{}{}
	g.appraise(t)
	return t
}

// Confirm records which job the ticket's holder claimed.
func (g *Gate) Confirm(t *Ticket, c jobs.Candidate) {
	t.Candidate, t.Claimed = c, true
	g.appraise(t)
	if p := g.profiles[c.Handler]; p != nil {
		p.waitingSince = time.Time{}
	}
	if t.Need > 0 && (t.Baseline+t.Need+g.settings.MemoryHeadroom > g.settings.MaxMemory ||
		g.roomKnown && len(g.tickets) == 1 && t.Need > g.room) {
		g.warnOnce("the handler's recent peak is more than a fresh worker has room for; it runs all the same",
			c.Handler, "handler", c.Handler, "peak_mb", (t.Baseline+t.Need)>>20)
	}
}

// Return ends a ticket's hold on the limits.
func (g *Gate) Return(t *Ticket) { delete(g.tickets, t) }

func filterFor(reason jobs.Reason, c *jobs.Candidate) sources.Filter {
	switch reason {
	case jobs.GroupFull:
		return sources.Filter{Group: jobs.Fold(c.Group), MaxLimit: c.GroupLimit}
	case jobs.GroupBudget:
		return sources.Filter{Group: jobs.Fold(c.Group), MinCost: 1}
	case jobs.QueueBudget:
		return sources.Filter{MinCost: 1}
	case jobs.SiteRequired:
		return sources.Filter{NeedsSite: true}
	}
	return sources.Filter{Handler: jobs.Fold(c.Handler)}
}

func (g *Gate) kindOf(handler string) Kind {
	switch {
	case g.goHandlers[handler]:
		return Go
	case executable.Find(g.settings.Handlers, handler) != "":
		return Executable
	}
	return PHP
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

// maxWarnings bounds what is remembered of warnings, and so how many are given.
const maxWarnings = 2000

type warning struct{ message, subject string }

func (g *Gate) warnOnce(message, subject string, pairs ...any) {
	if key := (warning{message, subject}); len(g.warned) < maxWarnings && !g.warned[key] {
		g.warned[key] = true
		g.log.Warn(message, pairs...)
	}
}
