// Package lines is the backlog of Action Scheduler and WP-Cron. It knows which of their jobs are due, and
// hands them out in order, as far as their lines have room.
package lines

import (
	"log/slog"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/holds"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// Config is what is read, and how often.
type Config struct {
	Claims hookclaims.Store
	// Pool is the key on the claims of our own children.
	Pool     uint64
	Parallel jobs.Rules[int]
	Timeouts jobs.Rules[time.Duration]
	// ProbeEvery is the time between two polls, and QuietProbeEvery that while no new job comes. Timeout is how long a quick read may take.
	ProbeEvery, QuietProbeEvery, Timeout time.Duration
	// StarvedAfter is how long a source's jobs may find no worker before the pool no longer counts as serving it.
	StarvedAfter time.Duration
	Holds        *holds.Watch
	// Mend is called when a request has written back an old copy of the cron option, and Breached when the site's own runner can get in, or has. Neither may block.
	Mend     func(site uint64, done func(error))
	Breached func()
	// TakesCronLock is that of hookjob.Terms, for every event.
	TakesCronLock bool
	// Changed is signalled when there may be something new to take.
	Changed chan<- struct{}
	// Doubt is called when the site may no longer be as the Plan says. It must not block.
	Doubt    func()
	Observer source.Counters
	Log      *slog.Logger
}

// Plan says how each source is run on the site as it is now.
type Plan struct {
	Actions, Cron Way
	// Places is that of the actions' main line. It, Indexes and Store are for actions that are run ByKey.
	Places  int
	Indexes actions.Indexes
	Store   hookjob.ActionStore
	// ActionIsSlowAfter is how long the site's own runners would wait for an action, and CronLockTimeout for an event.
	ActionIsSlowAfter, CronLockTimeout time.Duration
	// ServesQueuety says that the pool has that source too, and ServesDefaultQueue that it runs the jobs which Queuety's own event would take.
	ServesQueuety, ServesDefaultQueue bool
	// IsPartial says that the way of a source is yet to be found out.
	IsPartial bool
	// PassedOver is the events that are left where they are, on a site of a network that has no other use for a boot.
	PassedOver cron.Runners
}

// Way is how a source's jobs are found.
type Way int

// The ways.
const (
	NotRun  Way = iota
	ByKey       // in SQL, one by one
	BySweep     // by the site's own code, on a timer
)

// WayOf is that of one of the two sources.
func (p Plan) WayOf(name jobs.Source) Way {
	if name == names.Actions {
		return p.Actions
	}
	return p.Cron
}

func (p Plan) replaces() (sources jobs.Sources) {
	if p.ServesDefaultQueue {
		sources = append(sources, names.Queuety)
	}
	if p.Actions == ByKey || p.IsPartial {
		sources = append(sources, names.Actions)
	}
	return sources
}

// cronPlaces is how many different hooks of WP-Cron run at once, unless a rule names them.
const cronPlaces = 4

// Lines is a site's lines. It is a source.Supply and a source.Follower.
type Lines struct {
	config Config
	// wake asks for a poll, and timesChanged only for a new look at when the next job can start.
	wake, timesChanged chan struct{}

	mu      sync.Mutex
	plan    Plan
	lines   []*line
	flights map[*source.Offer]*flight
	strikes map[jobs.Ref]*strike
	faults  map[jobs.Source]*fault
	paused  map[jobs.Source]pauses.List
	contact source.Contact

	arrivals arrivals
	boots    boots
	mending  mending
	// idleProcesses has when each of the workers' processes last became free for a job that it has stored, by its connection.
	idleProcesses map[uint64]time.Time
	// waitingSince has from when a source has had a job that could start, and has started none.
	waitingSince map[jobs.Source]time.Time
	// exposedAt is when an event was last taken or the barrier was down, and cleanedAt when Action Scheduler's own event last ran.
	exposedAt, cleanedAt time.Time

	// sawNoClaim is what the last poll has found of every pool's.
	sawNoClaim bool
	// wantsAll asks for a poll that reads every line in full, and sawAllAt is when the last such began.
	wantsAll bool
	sawAllAt time.Time
	// retryAt is the end of the last brief rest, which a flush waits out.
	retryAt time.Time
}

// New makes lines that offer nothing until SetPlan. Run fills them.
func New(config Config) *Lines {
	b := &Lines{
		config: config, wake: make(chan struct{}, 1), timesChanged: make(chan struct{}, 1), plan: Plan{IsPartial: true},
		flights: map[*source.Offer]*flight{}, strikes: map[jobs.Ref]*strike{}, faults: map[jobs.Source]*fault{},
		arrivals:      arrivals{ofEvents: map[uint64]*holds.Hold{}, lookedAt: map[jobs.Source]time.Time{}},
		idleProcesses: map[uint64]time.Time{}, waitingSince: map[jobs.Source]time.Time{},
	}
	b.boots.cost.First = firstBootCost
	for _, name := range []jobs.Source{names.Actions, names.Cron} {
		b.lines = append(b.lines, newLine(name, hookjob.Line{Places: cronPlaces}))
		for _, rule := range config.Parallel {
			b.lines = append(b.lines, newLine(name, hookjob.Line{Name: rule.Name, Places: rule.Value}))
		}
	}
	return b
}

// Plan is the one in force.
func (b *Lines) Plan() Plan {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.plan
}

// SetPlan takes effect with the next offer.
func (b *Lines) SetPlan(plan Plan) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if plan == b.plan {
		return
	}
	for _, l := range b.lines {
		if way := plan.WayOf(l.source); way != b.plan.WayOf(l.source) {
			l.forget()
			if way == BySweep && l.IsMain() {
				l.entries = []entry{{id: hookjob.SweepID, hook: sweepName}}
			}
		}
	}
	b.plan = plan
	b.lineNamed(names.Actions, "").Places = max(plan.Places, 1)
	for _, f := range b.faults {
		f.retryAt = time.Time{}
	}
	pace.Wake(b.wake)
}

// lineNamed is nil for the line of a rule that only another pool has.
func (b *Lines) lineNamed(name jobs.Source, rule string) *line {
	for _, l := range b.lines {
		if l.source == name && l.Name == rule {
			return l
		}
	}
	return nil
}

// HasPause reports whether any of the source's jobs were paused at the last poll. The site's own runners would run those.
func (b *Lines) HasPause(name jobs.Source) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.paused[name]) > 0
}

// SawNoClaim reports whether no pool had a claim on the site at the last poll.
func (b *Lines) SawNoClaim() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sawNoClaim
}

// CleanedAt is when Action Scheduler's own event last completed, which does its clean-up.
func (b *Lines) CleanedAt() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cleanedAt
}

// Contact is how the reads are going.
func (b *Lines) Contact() source.Contact {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.contact
}

// Startable counts the source's jobs that could start now, up to limit.
func (b *Lines) Startable(now time.Time, name jobs.Source, limit int) (count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range b.lines {
		if l.source == name {
			count += len(b.startable(now, l, limit-count))
		}
	}
	return count
}

// Exhausted reports whether a full look that began after since has found nothing that can start.
// If there has been none, it asks for one.
func (b *Lines) Exhausted(now, since time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.plan.IsPartial || !b.contact.Answers() || now.Before(b.retryAt) || b.mending.isUnderWay || b.holdsAny(now) {
		return false
	}
	for _, l := range b.lines {
		b.hurrySweep(now, l)
		if len(b.startable(now, l, 1)) > 0 {
			return false
		}
	}
	if b.sawAllAt.Before(since) {
		b.wantsAll = true
		pace.Wake(b.wake)
		return false
	}
	return true
}
