package pool

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-pool/queuety-pool/signals"
)

// abortPatience is how long children have to end their jobs and release the rows, before the
// parent does both for them; and then how long the parent has.
const abortPatience = 2 * time.Second

// drain is a pool's way out. Asking twice buys no more time.
type drain struct {
	requested, aborted bool
	exit               bool // a signal has come, so the pool ends once it has drained
	began, abortedAt   time.Time
	emptyAt            time.Time
	done               chan struct{} // closed once no job runs
	closed             bool
}

func (p *Pool) onIntent(now time.Time, intent signals.Intent) {
	switch intent {
	case signals.Reload:
		if !p.drain.requested {
			p.reload(now)
		}
	case signals.Drain:
		p.beginDrain(now, true)
	case signals.Abort:
		p.beginDrain(now, true)
		p.abort(now, "interrupted again")
	}
	p.reconcile(now)
}

// Drain stops the claiming and returns once no job is running. The pool then waits for its signal.
func (p *Pool) Drain(ctx context.Context) error {
	p.post(ctx, func(now time.Time) { p.beginDrain(now, false) })
	select {
	case <-p.drain.done:
	case <-p.stopped:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

func (p *Pool) beginDrain(now time.Time, exit bool) {
	p.drain.exit = p.drain.exit || exit
	if p.drain.requested {
		return
	}
	p.drain.requested, p.drain.began = true, now
	p.config.Log.Info("draining", "running", p.count((*child).running))
	p.config.Upkeep.Stop()
	for _, c := range p.children {
		if c.retire(now, reasonDrained); c.busy() {
			c.stop(now)
		}
	}
	p.advanceDrain(now)
}

func (p *Pool) abort(now time.Time, why string) {
	if p.drain.aborted {
		return
	}
	p.drain.aborted, p.drain.abortedAt = true, now
	p.config.Log.Warn("ending the running jobs; their attempts are refunded", "why", why, "running", p.count((*child).running))
	p.config.Upkeep.Abort()
	for _, c := range p.children {
		c.end(nil)
	}
}

func (p *Pool) advanceDrain(now time.Time) {
	d := &p.drain
	overdue := p.config.Settings.Given("DRAIN_TIMEOUT") && now.Sub(d.began) >= p.config.Settings.DrainTimeout
	if overdue && (len(p.children) > 0 || p.config.Upkeep.Working()) {
		p.abort(now, "the drain timeout has passed")
	}
	if d.aborted && now.Sub(d.abortedAt) > abortPatience {
		for _, c := range p.children {
			c.process.kill()
		}
	}
	// The site's code has a timeout of its own, so only the wait for the database is counted.
	trouble := p.trouble()
	runsSiteCode := p.config.Upkeep.Working() && !d.aborted && trouble.Why == ""
	if len(p.children) == 0 && (d.emptyAt.IsZero() || runsSiteCode) {
		d.emptyAt = now
	}
	if !d.closed && p.count((*child).busy) == 0 && (p.upkeepIsIdle() || p.outOfPatience(now)) {
		d.closed = true
		close(d.done)
		p.config.Log.Info("drained")
	}
}

func (p *Pool) upkeepIsIdle() bool { return p.orphans == 0 && !p.config.Upkeep.Working() }

// outOfPatience bounds the wait for the database to take the results of dead children.
func (p *Pool) outOfPatience(now time.Time) bool {
	patience := time.Duration(p.lease)
	if p.drain.aborted || (p.contact().IsZero() && !p.config.Upkeep.Working()) {
		patience = abortPatience
	}
	return !p.drain.emptyAt.IsZero() && now.Sub(p.drain.emptyAt) > patience
}

func (p *Pool) finished(now time.Time) bool {
	return p.drain.exit && len(p.children) == 0 && (p.upkeepIsIdle() || p.outOfPatience(now))
}

var errUnsettled = errors.New("stopped with jobs unsettled, as the database did not answer or took no writes; another pool will recover them")
