package pages

import (
	"context"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/pace"
)

const (
	// restPerRead keeps a query to a tenth of the time, however many ask.
	restPerRead = 10
	// A read that takes longer than quickestTimeout is tried again with twice the time, up to slowestTimeout.
	quickestTimeout, slowestTimeout = 5 * time.Second, 2 * time.Minute
	// leastOverdue is how long a read may take before the database counts as stalled, unless it always takes long.
	leastOverdue = 2 * time.Second
	// oldAfter is the age from which an answer shows it.
	oldAfter = 5 * time.Second
)

// Pace is how often a query may be repeated, and how long a request waits for it before it takes the last answer.
type Pace struct{ FreshFor, Patience time.Duration }

// Paced is the answer to a query, shared by all requests. Nothing is read while nobody asks.
type Paced[T any] struct {
	Pace
	Read func(context.Context) (T, error)

	mu      sync.Mutex
	last    Answer[T]
	readAt  time.Time // when the read of the last answer began
	expires time.Time
	// took and cost are those of the reads that worked: the last one's time, and what is believed of it.
	took, timeout time.Duration
	cost          pace.Cost
	// pending is closed when the read that is under way has ended.
	pending      chan struct{}
	pendingSince time.Time
}

// Answer is what is known at one moment.
type Answer[T any] struct {
	Value T
	Trust
}

// Trust is how far an answer can be relied on.
type Trust struct {
	// IsKnown is false until the first read has ended, and after one that has failed with Err.
	IsKnown bool
	Err     error
	Age     time.Duration
	// IsOverdue says that the next answer is taking unusually long.
	IsOverdue bool
}

// IsOld reports whether its age should be shown.
func (t Trust) IsOld() bool { return t.IsKnown && (t.Age > oldAfter || t.IsOverdue) }

// IsInTrouble reports whether the database fails or stalls.
func (t Trust) IsInTrouble() bool { return t.Err != nil || t.IsOverdue }

// Get begins a read if one is due.
func (p *Paced[T]) Get() Answer[T] {
	if pending, since := p.readIfDue(); pending != nil {
		select {
		case <-pending:
		case <-time.After(time.Until(since.Add(p.Patience))):
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	answer := p.last
	if answer.IsKnown {
		answer.Age = time.Since(p.readAt)
	}
	answer.IsOverdue = p.pending != nil && time.Since(p.pendingSince) >= max(leastOverdue, 3*p.took)
	return answer
}

func (p *Paced[T]) readIfDue() (pending <-chan struct{}, since time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pending == nil && !time.Now().Before(p.expires) {
		p.pending, p.pendingSince = make(chan struct{}), time.Now()
		go p.refresh(p.pendingSince, max(p.timeout, quickestTimeout))
	}
	return p.pending, p.pendingSince
}

func (p *Paced[T]) refresh(began time.Time, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	value, err := p.Read(ctx)
	took := time.Since(began)

	p.mu.Lock()
	defer p.mu.Unlock()
	rest := p.FreshFor
	if err != nil {
		p.last = Answer[T]{Trust: Trust{Err: err}}
	} else {
		p.cost.First = p.FreshFor / restPerRead
		p.cost.Note(took)
		rest = max(rest, restPerRead*p.cost.Believed())
		p.last, p.readAt, p.took = Answer[T]{value, Trust{IsKnown: true}}, began, took
	}
	p.timeout, p.expires = min(2*took, slowestTimeout), time.Now().Add(rest)
	close(p.pending)
	p.pending = nil
}
