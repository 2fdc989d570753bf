// Package upkeep is the database work beside the supervisor's loop: it settles the jobs of the dead,
// and does the plugin's housekeeping.
package upkeep

import (
	"context"
	"slices"
	"sync"
	"time"

	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/handlers/attempt"
	"github.com/queuety-pool/queuety-pool/internal/handlers/executable"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/backlog"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/store"
)

// Config is what upkeep works with.
type Config struct {
	Store    *store.Store
	Settings *settings.Settings
	Site     *sites.Site
	Observer backlog.Observer
	Log      *slog.Logger
	// Context returns the JSON that says, in a job's log rows, who settled it.
	Context func() string
	// Failed is told of each error that settling a job meets.
	Failed func(message string, permanent bool)
}

// Upkeep runs the site's code in PHP processes of its own, which exist only while there is work for them.
type Upkeep struct {
	Config
	// running ends when nothing new is to be begun, and unaborted when what has been begun must end too.
	running, unaborted context.Context
	stop               context.CancelFunc
	abort              context.CancelCauseFunc

	runners   *runners
	adoptions *turnstile // of other pools' jobs

	mu         sync.Mutex
	goHandlers []string
	working    int
}

// New makes an Upkeep that can settle; Start adds the periodic work.
func New(config Config) *Upkeep {
	u := &Upkeep{Config: config, adoptions: newTurnstile(config.Settings.MaxWorkers + 1)}
	u.unaborted, u.abort = context.WithCancelCause(context.Background())
	u.running, u.stop = context.WithCancel(u.unaborted)
	u.runners = newRunners(u.unaborted, config)
	return u
}

func (u *Upkeep) lease() jobs.Lease { return jobs.Lease(u.Settings.Lease) }

// Start begins housekeeping and the recovery of others' jobs. contact is zero while the database does not answer.
func (u *Upkeep) Start(contact func() time.Time) {
	others := &watch{Upkeep: u, queues: u.Settings.Queues, patience: u.leaseOf}
	go u.every(u.lease().Renew(), contact, others.forget, others.recover)
	keep := &housekeeping{Upkeep: u}
	go u.every(u.Settings.Housekeeping, contact, func() {}, keep.pass)
}

func (u *Upkeep) every(period time.Duration, contact func() time.Time, away func(), work func(context.Context) error) {
	var complaint string
	for u.running.Err() == nil {
		wait := min(period, 250*time.Millisecond)
		if contact().IsZero() {
			away()
		} else {
			began := time.Now()
			err := work(u.running)
			wait = period - time.Since(began)
			if err == nil {
				complaint = ""
			} else if u.running.Err() == nil && complaint != err.Error() {
				complaint = err.Error()
				u.Log.Warn("upkeep failed and will be tried again", "error", complaint)
			}
		}
		select {
		case <-u.running.Done():
		case <-time.After(wait):
		}
	}
}

// begin counts work that a drain must wait for, unless the drain has come first.
func (u *Upkeep) begin() (end func(), allowed bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.running.Err() != nil {
		return nil, false
	}
	u.working++
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.working--
	}, true
}

// Working reports whether a chore, another pool's job or any PHP of ours is under way.
func (u *Upkeep) Working() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.working > 0 || u.runners.working()
}

// Stop ends the periodic work, after the row that it is at.
func (u *Upkeep) Stop() {
	u.mu.Lock()
	u.stop()
	u.mu.Unlock()
	u.runners.lingerNoMore()
}

// Abort ends the site's code that is under way. What it leaves undone is finished by another pool.
func (u *Upkeep) Abort() { u.abort(attempt.ErrReleased) }

// EndRunner ends what one of our PHP processes is running, and reports whether pid is one that runs something.
func (u *Upkeep) EndRunner(pid int, why *jobs.Failure) bool { return u.runners.end(pid, why) }

// Close lets the PHP processes go that are not in use, and waits for the site's shutdown hooks.
func (u *Upkeep) Close() {
	u.Stop()
	u.runners.awaitShutdowns()
}

// Learn names the handlers that are written in Go.
func (u *Upkeep) Learn(goHandlers []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.goHandlers = goHandlers
}

func (u *Upkeep) kindOf(handler string) attempt.Kind {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.Site == nil || slices.Contains(u.goHandlers, handler) || executable.Find(u.Settings.Handlers, handler) != "" {
		return attempt.Native
	}
	return attempt.PHP
}
