// Package parent runs a pool from start to exit: it waits for the site and the database, and joins
// the supervisor to everything beside it.
package parent

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator/control"
	"github.com/queuety-pool/queuety-pool/internal/operator/web"
	"github.com/queuety-pool/queuety-pool/internal/parent/metrics"
	"github.com/queuety-pool/queuety-pool/internal/parent/supervision"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/pool"
	"github.com/queuety-pool/queuety-pool/signals"
)

// Options is what a run is asked to do.
type Options struct {
	Inputs   settings.Inputs
	Settings *settings.Settings // as they stand before the site has been asked
	Log      *slog.Logger
	// Flush, if set, ends the run once nothing can start, and follows its progress.
	Flush Progress
}

// Progress follows a flush.
type Progress interface {
	Begin(*discovery.Target)
	Finished(jobs.Finished)
	End(*discovery.Target)
}

type service struct {
	Options
	began    time.Time
	child    string
	handlers string
	metrics  *metrics.Metrics
	server   *web.Server // nil without --listen

	mu       sync.Mutex
	pool     *pool.Pool // nil until the database has answered
	draining bool
	waiting  string // why there is no pool yet
}

// Run runs a pool until it is told to stop.
func Run(options Options) error {
	runtime.GOMAXPROCS(1) // the parent is one loop, and a second processor only adds wake-ups
	intents := signals.Watch()
	s := &service{Options: options, began: time.Now(), metrics: metrics.New(options.Settings.Queues), waiting: "starting"}
	found, err := discovery.FindSite(s.Settings)
	if err != nil {
		return err
	}
	if s.child, err = discovery.FindChild(s.Settings, found.Site); err != nil {
		return err
	}
	s.handlers = discovery.FindHandlers(s.Settings, found.Site)
	for _, warning := range found.Warnings {
		s.Log.Warn(warning)
	}
	if s.serves("CONTROL") {
		stop, err := control.Listen(s.Settings.Control, s.drain)
		if err != nil {
			return fmt.Errorf("%s: %w", s.Settings.Cite("CONTROL"), err)
		}
		defer stop()
	}
	if s.serves("LISTEN") {
		if s.server, err = web.Listen(s.Settings.Listen, s.state, s.metrics); err != nil {
			return fmt.Errorf("%s: %w", s.Settings.Cite("LISTEN"), err)
		}
		defer s.server.Close()
		s.Log.Info("listening", "address", s.server.Address())
	}
	target, err := s.awaitTarget(found.Site, intents)
	if target == nil {
		return err
	}
	defer target.Store.Close()
	return s.supervise(target, intents)
}

// serves reports whether to open a socket. A flush by hand inherits the variables of the pool
// beside it, and must not take that pool's sockets.
func (s *service) serves(setting string) bool {
	value := s.Settings.Values[setting]
	return value.Text != "" && (value.Origin == settings.Flag || s.Flush == nil && !s.Settings.Once)
}

// awaitTarget returns nil and no error if the pool is stopped before it has started.
func (s *service) awaitTarget(site *sites.Site, intents <-chan signals.Intent) (target *discovery.Target, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	found := make(chan struct{})
	go func() {
		defer close(found)
		target, err = s.connect(ctx, site)
	}()
	for {
		select {
		case <-found:
			return target, err
		case intent := <-intents:
			if intent != signals.Reload {
				cancel()
				<-found
				return nil, nil
			}
		}
	}
}

// connect waits for what may pass by itself: an outage, maintenance mode, a broken deploy.
func (s *service) connect(ctx context.Context, site *sites.Site) (*discovery.Target, error) {
	var complaint string
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		target, err := discovery.Discover(ctx, s.Inputs, site, s.Log)
		if err == nil {
			prepare, cancel := context.WithTimeout(ctx, 30*time.Second)
			err = target.Store.Prepare(prepare)
			cancel()
			if err == nil {
				return target, nil
			}
			target.Store.Close()
		}
		if s.Flush != nil || !discovery.Transient(err) || ctx.Err() != nil {
			return nil, err
		}
		waiting := "the site does not load; see the log"
		if _, broken := errors.AsType[*php.BootError](err); !broken {
			waiting = "the database does not answer"
			s.metrics.DatabaseError()
		}
		s.mu.Lock()
		s.waiting = waiting
		s.mu.Unlock()
		if err.Error() != complaint {
			complaint = err.Error()
			s.Log.Warn("waiting to start", "error", complaint)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (s *service) state(ctx context.Context) (supervision.PoolState, error) {
	s.mu.Lock()
	p, early := s.pool, supervision.PoolState{Unready: s.waiting, Reason: "not started", Min: s.Settings.MinWorkers, Max: s.Settings.MaxWorkers}
	if s.draining {
		early.Unready = "draining"
	}
	s.mu.Unlock()
	if p == nil {
		return early, nil
	}
	return p.State(ctx)
}

func (s *service) drain(ctx context.Context) error {
	s.mu.Lock()
	p := s.pool
	s.draining = true
	s.mu.Unlock()
	if p == nil {
		return nil
	}
	return p.Drain(ctx)
}

// adopt makes p the pool, unless a drain has come first.
func (s *service) adopt(p *pool.Pool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.draining {
		s.pool = p
	}
	return !s.draining
}
