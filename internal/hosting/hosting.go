// Package hosting is the host: one service for many separate sites. It gives a site that has work an ordinary pool, run as the
// site's owner, and shares its workers among those pools. A watcher reads when the others next have any.
//
// This process is root's. It runs no site's code, and opens no file or connection that a site has named.
package hosting

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/hosting/installs"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/operator/control"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/parent"
	"github.com/queuety-pool/queuety-pool/internal/parent/notices"
	"github.com/queuety-pool/queuety-pool/signals"
)

// Config is what a host is asked to do.
type Config struct {
	Given installs.Given
	// State is its folder: see state.go.
	State string
	// Workers and MemoryLimit are for all sites together. The second may be zero.
	Workers     int
	MemoryLimit int64
	Listen      string
	Heartbeat   *url.URL
	Version     string
	Log         *slog.Logger
}

// The time between two passes of the loop, while any site has a pool or is about to, and while none has.
const tickAtWork, tickAtRest = 200 * time.Millisecond, time.Second

// host is one loop, which owns the sites. An event updates its facts, and reconcile then acts on them.
type host struct {
	Config
	events chan func(now time.Time)
	// signalled wakes the one who reports to systemd.
	signalled chan struct{}
	sites     map[string]*site

	finding
	watching
	guard   *guard
	room    memory.Headroom
	posts   map[string]*notices.Post
	toldAt  time.Time
	reloads int
	// hasStrays says that the last census has found processes to end.
	hasStrays bool
	// drainedAt is when the last pool had gone, after drainsSince.
	drainsSince, drainedAt time.Time
}

// Run serves the sites until it is told to stop.
func Run(config Config) error {
	plan, err := config.Given.Read()
	if err != nil {
		return err
	}
	if err := makeState(config.State); err != nil {
		return err
	}
	h := &host{Config: config, events: make(chan func(time.Time), 256), signalled: make(chan struct{}, 1), sites: map[string]*site{}, posts: map[string]*notices.Post{}}
	h.plan, h.guard = plan, newGuard(h)
	proc.RelaxTimers()
	intents := signals.Watch()
	defer parent.ReportToSystemd(h.asService, h.signalled, h.Log)()
	stopControl, err := control.Listen(ControlSocket(h.State), control.Pool{Sites: func(ctx context.Context) (any, error) { return h.status(ctx) }})
	if err != nil {
		return fmt.Errorf("only one host can use %s: %w", h.State, err)
	}
	defer stopControl()
	if h.Listen != "" {
		server, err := h.listen()
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		defer server.Close()
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go parent.KeepBeating(ctx, h.Heartbeat, h.asPool, h.Log)
	go h.guard.run()

	h.Log.Info("host started", "version", h.Version, "workers", h.Workers)
	h.loop(intents)
	for _, post := range h.posts {
		post.Close()
	}
	h.Log.Info("host stopped")
	return nil
}

func (h *host) loop(intents <-chan signals.Intent) {
	handOver := make(chan os.Signal, 1)
	signal.Notify(handOver, unix.SIGUSR2)
	for tick := time.NewTimer(0); !h.hasFinished(time.Now()); {
		select {
		case <-handOver:
			h.Log.Info("the pools are left to finish their jobs, so that another host can start")
			return
		case event := <-h.events:
			event(time.Now())
		case intent := <-intents:
			h.onIntent(time.Now(), intent)
		case <-tick.C:
		}
		for range len(h.events) {
			(<-h.events)(time.Now())
		}
		tick.Reset(pace.UntilBeat(h.reconcile(time.Now())))
	}
}

// post hands an event to the loop, from another goroutine.
func (h *host) post(event func(now time.Time)) { h.events <- event }

// reconcile returns the time between passes.
func (h *host) reconcile(now time.Time) (tick time.Duration) {
	tick = tickAtRest
	if !h.isDraining() {
		h.findIfDue(now)
		h.beginTries(now)
		h.deal(now)
		h.askWatcher(now)
		h.tellIfDue(now)
	}
	for _, s := range h.sites {
		for _, v := range s.visits() {
			h.endIfSilent(now, v)
		}
		if s.visit != nil || s.hasJobWithin(now, tickAtRest) {
			tick = tickAtWork
		}
	}
	return tick
}

func (h *host) isDraining() bool { return !h.drainsSince.IsZero() }

func (h *host) onIntent(now time.Time, intent signals.Intent) {
	defer pace.Wake(h.signalled)
	switch {
	case intent == signals.Reload && h.isDraining():
		return
	case intent == signals.Reload:
		h.reload()
	case !h.isDraining():
		h.drainsSince = now
		h.Log.Info("draining")
	}
	// It is no signal, since a pool that has only just started would not catch one.
	for _, s := range h.sites {
		for _, v := range s.visits() {
			if v.task == link.Serve {
				v.Send(link.Down{Intent: intent})
			}
		}
	}
}

// lastWrites is how long a host that has drained waits for the sites' tables of pools to show that.
const lastWrites = 5 * time.Second

func (h *host) hasFinished(now time.Time) bool {
	isVisited := func(s *site) bool { return s.visit != nil || s.finishing() > 0 }
	if !h.isDraining() || h.count(isVisited) > 0 || h.hasStrays {
		return false
	}
	if h.drainedAt.IsZero() {
		h.drainedAt = now
		h.askOfAll(now, link.Stop)
	}
	return now.Sub(h.drainedAt) > lastWrites || h.count(func(s *site) bool { return s.asked[link.Stop] != nil }) == 0
}

func (h *host) count(is func(*site) bool) (n int) {
	for _, s := range h.sites {
		if is(s) {
			n++
		}
	}
	return n
}

// inOrder lists the sites by their paths.
func (h *host) inOrder() []*site {
	return slices.SortedFunc(maps.Values(h.sites), func(a, b *site) int { return cmp.Compare(a.Path, b.Path) })
}
