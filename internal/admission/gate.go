// Package admission decides in the parent whether a job should start, so that one which should not
// is neither offered nor counted as demand. The claim has the last word on limits that the fleet shares.
package admission

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/executable"
	"github.com/queuety-pool/queuety-pool/internal/model"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

// Gate is what is known of the limits. Its caller serialises its use.
type Gate struct {
	settings *settings.Settings
	withSite bool
	log      model.Log
	began    time.Time

	tickets map[*Ticket]struct{}
	others  []model.Candidate // in processing elsewhere; meaningful if counted
	counted bool
	waits   map[model.Filter]wait

	profiles   map[string]*profile
	baselines  Baselines
	goHandlers map[string]bool
	room       int64
	roomKnown  bool
	warned     map[string]bool
}

// Ticket is a job that this pool has offered or is running.
type Ticket struct {
	model.Candidate
	Kind     Kind
	Need     int64 // memory beyond a fresh worker's, by its profile
	Baseline int64 // what a fresh worker has of its peak
	Claimed  bool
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

// wait is a refusal by a child, which stands for a while.
type wait struct {
	reason model.Reason
	until  time.Time
	// wary is until when jobs go through one at a time, since the limit is likely to be met again.
	wary time.Time
}

// New makes a gate.
func New(s *settings.Settings, withSite bool, log model.Log) *Gate {
	return &Gate{
		settings: s, withSite: withSite, log: log, began: time.Now(), tickets: map[*Ticket]struct{}{},
		waits: map[model.Filter]wait{}, profiles: map[string]*profile{}, goHandlers: map[string]bool{}, warned: map[string]bool{},
	}
}

// Limited reports whether the job counts towards a limit that other pools share.
func (g *Gate) Limited(c *model.Candidate) bool {
	queueBudget, groupBudget := g.settings.Budgets.Of(c)
	return c.Group != "" && c.GroupLimit > 0 || queueBudget > 0 || groupBudget > 0
}

// Counted reports whether it is known what others are running.
func (g *Gate) Counted() bool { return g.counted }

// SetOthers records what other pools and the plugin's workers are running, if that was asked.
func (g *Gate) SetOthers(jobs []model.Candidate, counted bool) { g.others, g.counted = jobs, counted }

// Issue counts a job as running from now on.
func (g *Gate) Issue(c model.Candidate) *Ticket {
	t := &Ticket{Candidate: c}
	g.tickets[t] = struct{}{}
	g.appraise(t)
	return t
}

// Confirm records which job the ticket's holder claimed.
func (g *Gate) Confirm(t *Ticket, c model.Candidate) {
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

// Refused records a child's deferral.
func (g *Gate) Refused(now time.Time, d *model.Deferral, pause time.Duration) {
	w := wait{reason: d.Reason, until: now.Add(max(d.Wait, pause))}
	if d.Reason == model.RateLimited {
		w.until = now.Add(d.Wait)
		w.wary = w.until.Add(time.Minute)
	}
	g.waits[filterFor(d.Reason, &d.Job)] = w
}

func filterFor(reason model.Reason, c *model.Candidate) model.Filter {
	switch reason {
	case model.GroupFull:
		return model.Filter{Group: model.Fold(c.Group)}
	case model.GroupBudget:
		return model.Filter{Group: model.Fold(c.Group), MinCost: 1}
	case model.QueueBudget:
		return model.Filter{MinCost: 1}
	case model.SiteRequired:
		return model.Filter{NeedsSite: true}
	}
	return model.Filter{Handler: model.Fold(c.Handler)}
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

// maxRemembered bounds the maps that are keyed by users' names.
const maxRemembered = 2000

func (g *Gate) warnOnce(message, subject string, pairs ...any) {
	if key := message + subject; !g.warned[key] && len(g.warned) < maxRemembered {
		g.warned[key] = true
		g.log(model.Warn, message, pairs...)
	}
}
