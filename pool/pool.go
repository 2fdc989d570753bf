// Package pool is the parent's loop: it spawns children, offers them jobs, and drains, reaps and
// replaces them. It runs no SQL, so no query can delay a signal.
//
// It is wired with internal types, and so is used through the queuety-pool command.
package pool

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/signals"
)

// A pool ticks less often once nothing has happened in it for restsAfter.
const tickEvery, tickAtRest, restsAfter = 250 * time.Millisecond, time.Second, 5 * time.Second

// Pool is one loop that owns the children. An event updates its facts, and reconcile then closes the
// gap between what is wanted and what runs.
type Pool struct {
	config  Config
	launch  func(*child) (process, error)
	events  chan event
	stopped chan struct{}

	children []*child
	// orphans counts the claims of dead children that are being settled.
	orphans int

	// ration is the most jobs at once that a host allows.
	ration int

	size     sizing
	restarts restarts
	memory   memoryGuard
	sampler  sampler
	drain    drain
	claims   claimErrors

	// logContext is the JSON for log rows, as of logContextAt.
	logContext   string
	logContextAt time.Time
	lastTick     time.Time
	// lastActivity is when something last happened that may have added jobs.
	lastActivity time.Time
	claimedAny   bool
	// lastExits counts how often a flush has run out of jobs, and let its children go for their shutdown hooks.
	lastExits int
	reloads   int
	failure   error
}

// New makes a pool; Run starts it.
func New(config Config) *Pool {
	p := &Pool{config: config, events: make(chan event, 64), stopped: make(chan struct{})}
	p.launch = p.startProcess
	if !config.IsRationed {
		p.ration = math.MaxInt
	}
	p.memory = memoryGuard{MemoryConfig: config.Memory}
	p.sampler.due = time.NewTimer(0)
	p.drain.done = make(chan struct{})
	return p
}

var errUnsettled = errors.New("stopped with jobs unsettled, as the database did not answer or took no writes; another pool will recover them")

// Run supervises until the pool has drained and been told to stop, or has no work left in a mode that ends.
func (p *Pool) Run(intents <-chan signals.Intent) error {
	defer close(p.stopped)
	p.lastActivity = time.Now()
	p.memory.last = p.config.Memory.Read(memory.Reading{}, false)
	ticker := time.NewTimer(0)
	defer ticker.Stop()

	var next event = backlogChanged{}
	for {
		now := time.Now()
		p.react(now, next)
		if p.finished(now) {
			break
		}
		select {
		case next = <-p.events:
		case intent := <-intents:
			next = signalled{intent}
		case <-p.config.Backlog.Changed():
			next = backlogChanged{}
		case <-p.sampler.due.C:
			next = readingDue{}
		case <-ticker.C:
			next = ticked{}
			ticker.Reset(pace.UntilBeat(p.tickPeriod(time.Now())))
		}
	}
	if p.orphans > 0 && p.failure == nil {
		return errUnsettled
	}
	return p.failure
}

func (p *Pool) tickPeriod(now time.Time) time.Duration {
	hasItsSize := p.count((*child).free) == len(p.children) && p.surplus() == 0
	if hasItsSize && !p.drain.begun() && !p.config.endsByItself() && now.Sub(p.lastActivity) > restsAfter {
		return min(tickAtRest, p.config.Lease.Renew())
	}
	return min(tickEvery, p.config.Lease.Renew()/4)
}

// react is one pass of the loop, and the only caller of reconcile.
func (p *Pool) react(now time.Time, e event) {
	p.handle(now, e)
	// A job that is done has freed a place under its limits which its row still holds. Only its own
	// child can use that yet, so the others wait for the report of the commit.
	if !isJobDone(e) {
		p.reconcile(now)
	}
}

func isJobDone(e event) bool {
	spoke, isMessage := e.(childSpoke)
	return isMessage && spoke.message.Done != nil
}

func (p *Pool) reconcile(now time.Time) {
	if !p.drain.begun() {
		p.retireSurplus(now)
		p.offerJobs(now)
		if !p.isWindingDown(now) {
			p.resize(now)
		}
		p.drainIfOutOfWork(now)
	}
	if p.drain.begun() {
		p.advanceDrain(now)
	}
}

// GiveUp drains the pool, and has Run fail.
func (p *Pool) GiveUp(why error) { p.post(context.Background(), gaveUp{why}) }

func (p *Pool) giveUp(now time.Time, why error) {
	p.failure = why
	p.drainAndExit(now)
}

// nothingBesideChildren says that the parent itself has no job to settle and none of the site's code under way.
func (p *Pool) nothingBesideChildren() bool { return p.orphans == 0 && !p.config.Background.Working() }

func (p *Pool) count(is func(*child) bool) (n int) {
	for _, c := range p.children {
		if is(c) {
			n++
		}
	}
	return n
}
