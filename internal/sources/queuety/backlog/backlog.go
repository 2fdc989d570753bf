// Package backlog knows which of a source's jobs are next. It reads the head of each queue without
// locks, at a cost that does not grow with the backlog, and hands the jobs out in order.
//
// It reads in three ways. A probe asks what is new above the frontier, the highest id that has been
// accounted for. A refill reads on from a stream's cursor, where more jobs wait than are kept in hand.
// A rescan reads from the start, for what has become claimable behind the cursors.
package backlog

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/admission"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/handlers"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// maxFollowed is the most settled jobs that one probe follows up. A rescan finds what the rest unblock.
const maxFollowed = 8192

// mostInHand bounds the jobs that are kept ready for bundles.
const mostInHand = 1024

// Config is what a backlog reads, and how often.
type Config struct {
	Finder jobtable.Finder
	// Queues are served in this order, unless there are Weights, which are by folded name.
	Queues  []string
	Weights map[string]int
	// MaxChildren is the most jobs that may be wanted at once.
	MaxChildren int
	// ProbeEvery is the time between two probes, and Timeout how long a quick read may take.
	ProbeEvery, Timeout time.Duration
	Admission           admission.Config
	Handlers            *handlers.Catalog
	// Changed is signalled when there may be something new to take.
	Changed  chan<- struct{}
	Observer source.Counters
	Log      *slog.Logger
}

// Backlog is the head of the pool's queues. It is a source.Supply, a source.Follower and a source.Planner.
type Backlog struct {
	config Config
	// changed wakes the pool, and wake the reader.
	changed chan<- struct{}
	wake    chan struct{}

	mu sync.Mutex
	// maxChildren begins as that of the config. lowWater is how many startable jobs are kept in hand for them, and page how many one read fetches.
	maxChildren, lowWater, page int

	gate  *admission.Gate
	lanes []*lane // by queue and level
	// order is the lanes as they are served. Only shares changes it, which is nil without weights.
	order   []*lane
	shares  *shares
	taken   takenJobs
	flights map[*source.Offer]*flight
	// handedOut counts the jobs that have left the lanes for a child.
	handedOut int
	// childrenSeen counts the calls of SetChild, each of which may change the kinds of handlers.
	childrenSeen int
	// lostRaceAt is when a child last found that another pool had been quicker.
	lostRaceAt time.Time
	// pausesReadAt is when the read began of those that the gate has.
	pausesReadAt time.Time

	// What the next probe asks for.
	frontier  uint64
	holes     map[uint64]time.Time // ids below the frontier that an open transaction may yet commit
	requeued  []uint64             // jobs that we have made pending again
	completed []uint64             // jobs that we have completed, which others may depend on
	wantProbe bool

	wantRescan time.Time // a rescan that begins after this is due at once
	rescanned  time.Time // when the last complete rescan began
	probed     time.Time // when the last complete probe began
	contact    source.Contact
}

// New makes a backlog; Run fills it.
func New(config Config) *Backlog {
	b := &Backlog{
		config: config, changed: config.Changed, wake: make(chan struct{}, 1),
		gate: admission.New(config.Admission), taken: takenJobs{}, flights: map[*source.Offer]*flight{}, holes: map[uint64]time.Time{},
	}
	for _, name := range config.Queues {
		for level := jobtable.TopLevel; level >= jobtable.BottomLevel; level-- {
			b.lanes = append(b.lanes, newLane(name, level))
		}
	}
	b.order, b.shares = slices.Clone(b.lanes), newShares(b.lanes, config.Weights)
	b.SetMaxChildren(config.MaxChildren)
	return b
}

// SetMaxChildren follows a pool that has been resized.
func (b *Backlog) SetMaxChildren(most int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.maxChildren, b.lowWater = most, max(64, most, min(most*b.config.Admission.Bundle, mostInHand))
	b.page = 2 * b.lowWater
}

// levels is how many lanes a queue has.
const levels = jobtable.TopLevel - jobtable.BottomLevel + 1

// laneOf is the lane of a job in the queue at that position of Config.Queues.
func (b *Backlog) laneOf(position int, c *jobs.Candidate) *lane {
	return b.lanes[position*levels+jobtable.TopLevel-jobtable.Level(c)]
}

// Contact is how the reads are going.
func (b *Backlog) Contact() source.Contact {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.contact
}

// Startable counts the jobs that could start now, up to limit.
func (b *Backlog) Startable(now time.Time, _ jobs.Source, limit int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.contact.Answers() || limit < 1 {
		return 0
	}
	v := b.walk(now, limit)
	b.record(&v)
	return v.startable
}

// Exhausted reports whether a full look that began after since has found nothing that can start.
// If there has been none, it asks for one.
func (b *Backlog) Exhausted(now, since time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	v := b.walk(now, 1)
	b.record(&v)
	sawAll := b.contact.Answers() && !v.incomplete
	if v.startable > 0 || !sawAll {
		return false
	}
	// A rescan reads only up to the frontier, and a probe only above it.
	needsProbe := b.probed.Before(since)
	if needsProbe || b.rescanned.Before(since) {
		b.wantRescan, b.wantProbe = since, b.wantProbe || needsProbe
		pace.Wake(b.wake)
		return false
	}
	return true
}

// Follow has the next probe look for what a settled job has made claimable; with hurry, that is now.
func (b *Backlog) Follow(now time.Time, finished *jobs.Finished, hurry bool) {
	if finished.Job.Source != names.Queuety {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gate.Observe(now, finished)
	switch finished.Outcome {
	case jobs.Completed:
		b.completed = appendFollowed(b.completed, finished.Job.ID)
	case jobs.Buried: // that unblocks nothing
	default:
		b.requeued = appendFollowed(b.requeued, finished.Job.ID)
	}
	if hurry {
		b.wantProbe = true
		pace.Wake(b.wake)
	}
}

// ProbeNow is for jobs that the pool itself has added.
func (b *Backlog) ProbeNow() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wantProbe = true
	pace.Wake(b.wake)
}

// CodeChanged tries the handlers again that the workers have lacked.
func (b *Backlog) CodeChanged() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gate.ForgetUnknownHandlers()
}

func appendFollowed(ids []uint64, id uint64) []uint64 {
	if len(ids) >= maxFollowed {
		return ids
	}
	return append(ids, id)
}

// SetChild records what a fresh child has and uses.
func (b *Backlog) SetChild(ready *wire.Ready) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.config.Handlers.SetGo(ready.GoHandlers)
	b.gate.SetChild(ready)
	b.childrenSeen++
}

// SetBudgets takes the place of those in the config.
func (b *Backlog) SetBudgets(budgets jobs.Budgets) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gate.SetBudgets(budgets)
}

// SetRoom records a reading of memory.
func (b *Backlog) SetRoom(room source.MemoryRoom) {
	b.mu.Lock()
	defer b.mu.Unlock()
	grown := make(map[*admission.Ticket]int64, len(b.flights))
	for offer, f := range b.flights {
		grown[f.ticket] = room.Grown[offer]
	}
	b.gate.SetRoom(room.Bytes, room.Known, grown)
}
