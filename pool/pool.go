// Package pool is the supervisor: it spawns children, offers them jobs, and drains, reaps and
// replaces them. It runs no SQL, so no query can delay a signal.
//
// It is wired with internal types, and so is used through the queuety-pool command.
package pool

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/admission"
	"github.com/queuety-pool/queuety-pool/internal/parent/backlog"
	"github.com/queuety-pool/queuety-pool/internal/parent/supervision"
	"github.com/queuety-pool/queuety-pool/scaler"
	"github.com/queuety-pool/queuety-pool/signals"
)

const tickEvery = 250 * time.Millisecond

// Pool is one loop that owns the children. Events update its facts, and reconcile then closes the
// gap between what is wanted and what runs.
type Pool struct {
	config  supervision.Config
	jobs    source
	launch  func(*child) (process, error)
	policy  scaler.Policy
	lease   jobs.Lease
	events  chan func(time.Time)
	stopped chan struct{}

	children      []*child
	orphans       int // claims of dead children that are being settled
	demand        scaler.History
	decision      scaler.Decision
	restarts      restarts
	memory        memoryWatch
	drain         drain
	failingClaims failingClaims
	history       []supervision.SizeSample

	lastTurn, lastSample, lastActivity time.Time
	complainedAt                       time.Time
	context                            string
	contextAt                          time.Time
	claimedAny                         bool
	childWarning                       string // what has been said of the worker program, which a deploy may replace
	shortOf                            string // the resource, other than memory, that keeps the pool below its wanted size
	failure                            error
}

// source is the backlog, as the loop uses it.
type source interface {
	Take(now time.Time) *backlog.Offer
	Answer(now time.Time, offer *backlog.Offer, job *jobs.Candidate)
	Vacate(offer *backlog.Offer)
	Close(now time.Time, offer *backlog.Offer, putBack bool)
	Refused(now time.Time, deferral *jobs.Deferral)
	Follow(now time.Time, finished *jobs.Finished, hurry bool)
	Startable(now time.Time, limit int) (count int, known bool)
	Exhausted(now, since time.Time) bool
	Admission(tell func(*admission.Gate))
	Contact() time.Time
	Refusal() error
}

// New makes a pool; Run starts it.
func New(config supervision.Config) *Pool {
	s := config.Settings
	p := &Pool{
		config: config, jobs: config.Backlog, lease: jobs.Lease(s.Lease),
		policy: scaler.Policy{Min: s.MinWorkers, Max: s.MaxWorkers, IdleGrace: s.IdleGrace},
		events: make(chan func(time.Time), 64), stopped: make(chan struct{}),
	}
	p.launch = p.startProcess
	p.memory.wake = make(chan struct{}, 1)
	p.drain.done = make(chan struct{})
	return p
}

// Run supervises until the pool has drained and been told to stop, or has no work left in a mode that ends.
func (p *Pool) Run(intents <-chan signals.Intent) error {
	defer close(p.stopped)
	p.lastActivity = time.Now()
	p.memory.sample = p.readMemory(nil, false)
	go p.watchMemory()
	tick := time.NewTicker(min(tickEvery, p.lease.Renew()/4))
	defer tick.Stop()
	for p.reconcile(time.Now()); !p.finished(time.Now()); {
		select {
		case event := <-p.events:
			event(time.Now()) // each calls reconcile if it may have changed the size
		case intent := <-intents:
			p.onIntent(time.Now(), intent)
		case <-p.config.Backlog.Changed():
			p.reconcile(time.Now())
		case <-tick.C:
			p.onTick(time.Now())
		}
	}
	if p.orphans > 0 && p.failure == nil {
		return errUnsettled
	}
	return p.failure
}

// post has the loop run an event.
func (p *Pool) post(ctx context.Context, event func(time.Time)) {
	select {
	case p.events <- event:
	case <-p.stopped:
	case <-ctx.Done():
	}
}

func (p *Pool) onTick(now time.Time) {
	p.endOverdue(now)
	p.reconcile(now)
	if now.Sub(p.lastSample) >= time.Second {
		p.lastSample = now.Truncate(time.Second)
		sample := supervision.SizeSample{Size: len(p.children), Busy: p.count((*child).busy)}
		p.history = append(p.history[max(len(p.history)-299, 0):], sample)
	}
}

func (p *Pool) reconcile(now time.Time) {
	if p.drain.requested {
		p.advanceDrain(now)
		return
	}
	p.retireSurplus(now)
	p.offerJobs(now)
	p.resize(now)
	if p.config.Settings.Once || p.config.Flush {
		p.endIfOutOfWork(now)
	}
}

func (p *Pool) endIfOutOfWork(now time.Time) {
	p.giveUpOnRefusal(now)
	if p.config.Upkeep.Working() {
		p.lastActivity = now // a callback may add jobs
	}
	if !p.upkeepIsIdle() || p.count((*child).busy) > 0 {
		return
	}
	if (p.config.Settings.Once && p.claimedAny) || p.jobs.Exhausted(now, p.lastActivity) {
		p.beginDrain(now, true)
	}
}

func (p *Pool) count(is func(*child) bool) (n int) {
	for _, c := range p.children {
		if is(c) {
			n++
		}
	}
	return n
}

// State asks the loop how the pool is, so an answer also shows that the loop turns.
func (p *Pool) State(ctx context.Context) (supervision.PoolState, error) {
	answer := make(chan supervision.PoolState, 1)
	p.post(ctx, func(now time.Time) {
		state := p.state(now)
		state.History, state.Running = append([]supervision.SizeSample{}, p.history...), map[uint64]time.Duration{}
		for _, c := range p.children {
			if c.job != nil {
				state.Running[c.job.ID] = now.Sub(c.jobStarted)
			}
		}
		answer <- state
	})
	select {
	case state := <-answer:
		return state, nil
	case <-p.stopped:
		return supervision.PoolState{Unready: "stopped"}, nil
	case <-ctx.Done():
		return supervision.PoolState{}, errors.New("the supervisor's loop does not answer")
	}
}

func (p *Pool) state(now time.Time) supervision.PoolState {
	state := supervision.PoolState{Min: p.policy.Min, Max: p.policy.Max, Target: p.decision.Size, Reason: p.decision.Reason, Headroom: p.memory.Headroom}
	for _, c := range p.children {
		switch {
		case c.busy():
			state.Busy++
		case c.phase == booting:
			state.Booting++
		case c.phase == stopping:
			state.Stopping++
		default:
			state.Idle++
		}
	}
	if p.memory.refusing {
		state.Reason = "memory is short"
	}
	trouble := p.trouble()
	switch none := state.Idle+state.Busy == 0; {
	case p.drain.requested:
		state.Unready, state.Reason, state.Target = "draining", "draining", 0
	case trouble.Why != "":
		state.Unready = trouble.Why
	case p.failingClaims.goOn(now, p.failureMemory()):
		state.Unready = "claims fail: " + p.failingClaims.why
	case none && p.restarts.bootError != "":
		state.Unready = "workers fail to start; see the log"
	case none && p.restarts.bootTime == 0 && p.policy.Min > 0:
		state.Unready = "the first worker is starting"
	case p.memory.pressed(now):
		state.Unready = "memory is short"
	}
	return state
}
