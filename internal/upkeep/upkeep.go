// Package upkeep is the database work beside the supervisor's loop: it settles the jobs of the dead,
// and does the plugin's housekeeping.
package upkeep

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/executable"
	"github.com/queuety-pool/queuety-pool/internal/model"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/store"
)

// runnerLinger keeps the service runner for what often follows, such as the next child of a crash.
const runnerLinger = 2 * time.Second

// Config is what upkeep works with.
type Config struct {
	Store    *store.Store
	Settings *settings.Settings
	Site     *php.Site
	Observer model.Observer
	Log      model.Log
	// Context returns the JSON that says, in a job's log rows, who settled it.
	Context func() string
}

// Upkeep owns the service runner, which exists only while there is work for it.
type Upkeep struct {
	Config
	running context.Context
	stop    context.CancelFunc
	loops   sync.WaitGroup

	mu         sync.Mutex
	goHandlers []string

	siteMu sync.Mutex
	keeper *php.Keeper
	linger *time.Timer
}

// New makes an Upkeep that can settle; Start adds the periodic work.
func New(config Config) *Upkeep {
	u := &Upkeep{Config: config}
	u.running, u.stop = context.WithCancel(context.Background())
	if config.Site != nil {
		u.keeper = &php.Keeper{Site: *config.Site, Log: config.Log}
		u.linger = time.AfterFunc(runnerLinger, u.closeRunner)
	}
	return u
}

// Start begins housekeeping and the recovery of others' jobs. contact is since when the database
// has answered without a break.
func (u *Upkeep) Start(contact func() time.Time) {
	u.every(model.Lease(u.Settings.Lease).Renew(), contact, func(since time.Time) error {
		// Workers that held their results through an outage get a whole lease to write them.
		_, err := u.Recover(u.running, u.Settings.Queues, time.Since(since) >= u.Settings.Lease)
		return err
	})
	keep := &housekeeping{Upkeep: u}
	u.every(u.Settings.Housekeeping, contact, func(time.Time) error { return keep.pass(u.running) })
}

func (u *Upkeep) every(period time.Duration, contact func() time.Time, work func(since time.Time) error) {
	u.loops.Go(func() {
		var complaint string
		for u.running.Err() == nil {
			wait := min(period, 250*time.Millisecond)
			if since := contact(); !since.IsZero() {
				began, err := time.Now(), work(since)
				wait = period - time.Since(began)
				if err == nil {
					complaint = ""
				} else if u.running.Err() == nil && complaint != err.Error() {
					complaint = err.Error()
					u.Log(model.Warn, "upkeep failed and will be tried again", "error", complaint)
				}
			}
			select {
			case <-u.running.Done():
			case <-time.After(wait):
			}
		}
	})
}

// Stop ends the periodic work, after the row that it is at.
func (u *Upkeep) Stop() { u.stop() }

// Close waits for that row until ctx ends, and lets the service runner go.
func (u *Upkeep) Close(ctx context.Context) {
	u.stop()
	closed := make(chan struct{})
	go func() {
		u.loops.Wait()
		u.closeRunner()
		close(closed)
	}()
	select {
	case <-closed:
	case <-ctx.Done():
	}
}

// Learn names the handlers that are written in Go.
func (u *Upkeep) Learn(goHandlers []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.goHandlers = goHandlers
}

func (u *Upkeep) native(handler string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.Site == nil || slices.Contains(u.goHandlers, handler) || executable.Find(u.Settings.Handlers, handler) != ""
}

// borrowSite gives the caller sole use of the service runner.
func (u *Upkeep) borrowSite() (giveBack func()) {
	u.siteMu.Lock()
	u.linger.Stop()
	if runner := u.keeper.Current(); runner != nil {
		ctx, cancel := context.WithTimeout(context.Background(), model.Lease(u.Settings.Lease).Patience())
		defer cancel()
		_, _ = runner.Call(ctx, php.Request{Op: php.OpPing}, nil) // one that has lost a connection is then replaced
	}
	return func() {
		u.linger.Reset(runnerLinger)
		u.siteMu.Unlock()
	}
}

func (u *Upkeep) closeRunner() {
	u.siteMu.Lock()
	defer u.siteMu.Unlock()
	if u.keeper != nil {
		u.keeper.Close()
	}
}
