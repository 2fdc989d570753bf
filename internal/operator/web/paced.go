package web

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// A query is repeated no sooner than this, or than pace times its cost, however many ask.
	freshFor = time.Second
	pace     = 10
	// A request waits this long for a new answer before it takes the last one.
	answerTime  = 2 * time.Second
	slowestRead = time.Minute
)

// paced is the answer to a query, shared by all requests. Nothing is read while nobody asks.
type paced[T any] struct {
	read func(context.Context) (T, error)

	mu      sync.Mutex
	value   T
	err     error
	expires time.Time
	pending chan struct{}
}

var errSlow = errors.New("the database has not answered yet")

func (p *paced[T]) get() (T, error) {
	p.mu.Lock()
	if p.pending == nil && time.Now().After(p.expires) {
		if time.Since(p.expires) > slowestRead {
			p.value, p.err = *new(T), errSlow
		}
		p.pending = make(chan struct{})
		go p.refresh(p.pending)
	}
	pending := p.pending
	p.mu.Unlock()
	if pending != nil {
		select {
		case <-pending:
		case <-time.After(answerTime):
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.value, p.err
}

func (p *paced[T]) refresh(done chan struct{}) {
	ctx, cancel := context.WithTimeout(context.Background(), slowestRead)
	defer cancel()
	began := time.Now()
	value, err := p.read(ctx)
	rest := max(freshFor, pace*time.Since(began))
	if err != nil {
		value, rest = *new(T), freshFor
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.value, p.err, p.expires, p.pending = value, err, time.Now().Add(rest), nil
	close(done)
}
