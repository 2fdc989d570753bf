// Package parent runs a pool from start to exit: it waits for the site and the database, and joins
// the loop of package pool to everything beside it. Its subpackages run in this process alone.
package parent

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/capacity"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/operator/control"
	"github.com/queuety-pool/queuety-pool/internal/operator/web"
	"github.com/queuety-pool/queuety-pool/internal/parent/fleet"
	"github.com/queuety-pool/queuety-pool/internal/parent/metrics"
	"github.com/queuety-pool/queuety-pool/internal/php/template"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/pool"
	"github.com/queuety-pool/queuety-pool/signals"
)

// Options is what a run is asked to do.
type Options struct {
	Inputs   settings.Inputs
	Settings *settings.Settings // as they stand before the site has been asked
	Version  string
	Log      *slog.Logger
	// Flush, if set, ends the run once nothing can start, and follows its progress.
	Flush Progress
	// Host, if set, grants the workers. The run then ends once the site has no use for it, or cannot be served.
	Host *link.Host
}

// Progress follows a flush.
type Progress interface {
	Begin(*discovery.Target)
	Finished(jobs.Finished)
	End(*discovery.Target)
}

// machine is the pool's name among the others.
func (o *Options) machine() string {
	if o.Host != nil {
		return fleet.HostedName()
	}
	return fleet.MachineName()
}

type parent struct {
	Options
	began         time.Time
	program       string // that children run
	handlersDir   string
	residents     []string
	metrics       *metrics.Metrics
	server        *web.Server      // nil without --listen
	template      *template.Keeper // nil without a site
	signalled     chan struct{}    // wakes the one who reports to systemd
	published     chan struct{}    // wakes the one who reviews, once the pool has a row
	stopReviewing func()
	tenancy       *tenancy // nil without a host

	mu          sync.Mutex
	running     *supervisor // nil until the database has answered
	draining    bool
	waiting     string // why there is no pool yet; empty while it waits for older pools, and so counts as ready
	keptWaiting obstacle
	reviewed    *supervisor // is running, from its first write
}

// starting is why there is no pool yet, until something has gone wrong.
const starting = "starting"

// Run runs a pool until it is told to stop.
func Run(options Options) error {
	runtime.GOMAXPROCS(1) // the parent is one loop, and a second processor only adds wake-ups
	proc.RelaxTimers()
	intents := signals.Watch()
	p := &parent{Options: options, began: time.Now(), metrics: metrics.New(options.Settings.Queues, options.Settings.Sources.Sources, options.Version)}
	p.waiting, p.signalled, p.published = starting, make(chan struct{}, 1), make(chan struct{}, 1)
	stopReporting := ReportToSystemd(p.status, p.signalled, p.Log)
	defer stopReporting()
	if p.Host == nil {
		return p.run(intents)
	}
	p.tenancy = beginTenancy(p, intents)
	err := p.run(p.tenancy.intents)
	return cmp.Or(p.tenancy.end(), err)
}

func (p *parent) run(intents <-chan signals.Intent) error {
	if err := p.Settings.CheckWeights(); err != nil {
		return err
	}
	found, err := discovery.FindSite(p.Settings)
	if err != nil {
		return err
	}
	p.program, err = discovery.FindChild(p.Settings, found.Site)
	if err != nil {
		return err
	}
	p.handlersDir = discovery.FindHandlers(p.Settings, found.Site)
	p.residents, err = discovery.FindResidents(p.Settings)
	if err != nil {
		return err
	}
	for _, warning := range found.Warnings {
		p.Log.Warn(warning)
	}
	if p.serves(settings.Control) {
		stop, err := control.Listen(p.Settings.Control, control.Pool{Drain: p.drain, Scale: p.scale, Arguments: p.Inputs.PublicArguments()})
		if err != nil {
			return fmt.Errorf("%s: %w", p.Settings.Cite(settings.Control), err)
		}
		defer stop()
	}
	if p.serves(settings.Listen) {
		p.server, err = web.Listen(web.Config{
			Address: p.Settings.Listen, MaxConnections: capacity.HTTPConnections(capacity.DescriptorLimit()),
			Version: p.Version, Status: p.status, Metrics: p.metrics.Handler,
		})
		if err != nil {
			return fmt.Errorf("%s: %w", p.Settings.Cite(settings.Listen), err)
		}
		defer p.server.Close()
		p.Log.Info("listening", "address", p.server.Address())
	}
	if err := p.becomeOSUser(found.Site); err != nil {
		return err
	}
	if found.Site != nil {
		p.template = template.Keep(found.Site, p.Settings.MemoryLimit, p.Log) // first, so that the boot which asks the site fills the cache
		defer p.template.Close()
	}
	p.stopReviewing = sync.OnceFunc(p.keepReviewing(found.Site))
	defer p.stopReviewing()
	target, err := p.awaitTarget(found.Site, intents)
	if target == nil {
		return err
	}
	defer target.Close()
	if target.Network != nil {
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		go p.migrateSites(ctx, target)
	}
	return p.supervise(target, intents)
}

// serves reports whether to open a socket. A flush by hand inherits the variables of the pool
// beside it, and must not take that pool's sockets.
func (p *parent) serves(socket settings.Name) bool {
	value := p.Settings.Values[socket]
	wanted := value.Origin == settings.Flag || !p.endsByItself()
	return value.Text != "" && wanted
}

func (p *parent) status(ctx context.Context) (pool.Status, error) {
	p.mu.Lock()
	running, early := p.running, pool.Status{Unready: p.waiting, Reason: "not started", Min: p.Settings.MinWorkers, Max: p.Settings.MaxWorkers}
	if p.draining {
		early.Unready = pool.Draining
	}
	p.mu.Unlock()
	if running == nil {
		return early, nil
	}
	return running.pool.Status(ctx)
}

func (p *parent) drain(ctx context.Context) error {
	p.mu.Lock()
	running := p.running
	p.draining = true
	p.mu.Unlock()
	if running == nil {
		return nil
	}
	return running.pool.Drain(ctx)
}

// scale keeps a bound that is not given, unless the other has passed it.
func (p *parent) scale(ctx context.Context, asked control.Size) (control.Size, error) {
	status, err := p.status(ctx)
	p.mu.Lock()
	running := p.running
	p.mu.Unlock()
	switch {
	case err != nil:
		return asked, err
	case running == nil || status.Unready == pool.Draining:
		return asked, fmt.Errorf("the pool cannot be resized now: %s", cmp.Or(status.Unready, "it waits for older pools to stop"))
	}
	bounds := pool.Bounds{Min: status.Min, Max: status.Max}
	if asked.Min != nil {
		bounds = pool.Bounds{Min: *asked.Min, Max: max(bounds.Max, *asked.Min)}
	}
	if asked.Max != nil {
		bounds = pool.Bounds{Min: min(bounds.Min, *asked.Max), Max: *asked.Max}
	}
	running.scale(ctx, bounds)
	return control.Size{Min: &bounds.Min, Max: &bounds.Max}, nil
}

// setSupervisor has requests go to its pool, unless a drain has come first.
func (p *parent) setSupervisor(running *supervisor) (drainedAlready bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.draining {
		p.running = running
	}
	return p.draining
}
