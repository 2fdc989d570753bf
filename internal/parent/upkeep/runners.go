package upkeep

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/handlers/plugin"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// runnerLinger keeps a PHP process for what often follows, such as the next child of a crash.
const runnerLinger = 2 * time.Second

// runners is the parent's PHP processes.
type runners struct {
	Config
	unaborted context.Context
	turnstile *turnstile
	shutdowns sync.WaitGroup

	mu       sync.Mutex
	idle     []*idleRunner
	busy     map[*loan]bool
	stopping bool
}

type idleRunner struct {
	keeper *php.Keeper
	linger *time.Timer
}

func newRunners(unaborted context.Context, config Config) *runners {
	// There is a place for the job of each worker, should all die at once, and one for a chore.
	return &runners{Config: config, unaborted: unaborted, turnstile: newTurnstile(config.Settings.MaxWorkers + 1), busy: map[*loan]bool{}}
}

// loan is one user's PHP process, which is found or booted when it is first needed. It is an attempt.Site.
type loan struct {
	from *runners
	// interrupt ends what the process runs.
	interrupt func(error)
	keeper    *php.Keeper
	leave     func()
	pid       int // runners.mu guards it
}

func (r *runners) lend(interrupt func(error)) *loan { return &loan{from: r, interrupt: interrupt} }

// Runner returns a usable runner.
func (l *loan) Process(ctx context.Context) (*php.Process, error) {
	if l.keeper == nil {
		var err error
		if l.leave, err = l.from.turnstile.enter(ctx); err != nil {
			return nil, err
		}
		l.keeper = l.from.take(l)
		if runner := l.keeper.Current(); runner != nil {
			ping, cancel := context.WithTimeout(ctx, jobs.Lease(l.from.Settings.Lease).Patience())
			defer cancel()
			_, _ = plugin.Call(ping, runner, plugin.Request{Op: plugin.OpPing}, nil) // one that has lost a connection is then replaced
		}
	}
	runner, err := l.keeper.Process(ctx)
	if err == nil {
		l.from.watch(l, runner.PID())
	}
	return runner, err
}

func (l *loan) giveBack() {
	if l.keeper != nil {
		l.from.putBack(l)
		l.leave()
	}
}

func (r *runners) take(l *loan) *php.Keeper {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.busy[l] = true
	if len(r.idle) == 0 {
		return &php.Keeper{Config: php.Config{Site: *r.Site, Adapter: plugin.Adapter, Log: r.Log}}
	}
	last := r.idle[len(r.idle)-1]
	r.idle = r.idle[:len(r.idle)-1]
	last.linger.Stop()
	return last.keeper
}

func (r *runners) watch(l *loan, pid int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.pid = pid
}

func (r *runners) putBack(l *loan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.busy, l)
	if r.stopping {
		r.shut(l.keeper)
		return
	}
	resting := &idleRunner{keeper: l.keeper}
	resting.linger = time.AfterFunc(runnerLinger, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if i := slices.Index(r.idle, resting); i >= 0 {
			r.idle = slices.Delete(r.idle, i, i+1)
			r.shut(resting.keeper)
		}
	})
	r.idle = append(r.idle, resting)
}

// shut gives the site's shutdown hooks the time and the memory guard of a job. The caller holds the lock.
func (r *runners) shut(keeper *php.Keeper) {
	ctx, cancel := context.WithCancelCause(r.unaborted)
	leaving := &loan{interrupt: cancel}
	if runner := keeper.Current(); runner != nil {
		leaving.pid = runner.PID()
	}
	r.busy[leaving] = true
	r.shutdowns.Go(func() {
		defer cancel(nil)
		if r.Settings.Timeout > 0 {
			timeout := max(r.Settings.Timeout, php.BriefShutdown)
			defer time.AfterFunc(timeout, func() { cancel(fmt.Errorf("they ran past the timeout of %s", timeout)) }).Stop()
		}
		keeper.Shutdown(ctx)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.busy, leaving)
	})
}

func (r *runners) lingerNoMore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resting := range r.idle {
		resting.linger.Stop()
		r.shut(resting.keeper)
	}
	r.idle, r.stopping = nil, true
}

func (r *runners) awaitShutdowns() { r.shutdowns.Wait() }

func (r *runners) working() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.busy) > 0
}

func (r *runners) end(pid int, why error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l := range r.busy {
		if l.pid == pid {
			l.interrupt(why)
			return true
		}
	}
	return false
}
