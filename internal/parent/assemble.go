package parent

import (
	"context"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/background"
	"github.com/queuety-pool/queuety-pool/internal/capacity"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/parent/codewatch"
	"github.com/queuety-pool/queuety-pool/internal/parent/fleet"
	"github.com/queuety-pool/queuety-pool/internal/parent/health"
	"github.com/queuety-pool/queuety-pool/internal/parent/metrics"
	"github.com/queuety-pool/queuety-pool/internal/parent/network"
	"github.com/queuety-pool/queuety-pool/internal/parent/schedule"
	"github.com/queuety-pool/queuety-pool/internal/parent/served"
	"github.com/queuety-pool/queuety-pool/internal/parent/webhook"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources"
	"github.com/queuety-pool/queuety-pool/pool"
)

// This file joins the parts of a supervisor. supervise.go runs them.

// newSupervisor has what it takes to settle a job, and no pool yet. It starts sending webhooks.
func newSupervisor(target *discovery.Target, handlersDir string, options Options, counts *metrics.Metrics, began time.Time) *supervisor {
	s := &supervisor{Target: target, log: options.Log, machine: options.machine(), handlersDir: handlersDir, isFlush: options.Flush != nil}
	s.IsHosted = options.Host != nil
	s.background = background.New(s.backgroundConfig())
	s.observer = &observer{Metrics: counts, log: s.log, progress: options.Flush}
	s.serveDrivers()
	s.observer.publisher = fleet.NewPublisher(s.fleetConfig(options.Version, began))
	s.observer.recorders = slices.Collect(served.Each[source.Recorder](s.drivers))
	changed := make(chan struct{}, 1)
	s.observer.webhooks = webhook.Start(s.readWebhooks, s.Settings.MaxWorkers, changed, s.log)
	s.builder = &served.Builder{
		Services: s.drivers, Inputs: options.Inputs, IsFlush: s.isFlush, Background: s.background, Changed: changed,
		HandlersDir: handlersDir, LogContext: s.LogContext, Finished: s.observer.Finished, Failed: func(error) {},
		IsHeldBack: s.observer.webhooks.IsBehind,
	}
	return s
}

func (s *supervisor) serveDrivers() {
	config := s.driversConfig()
	for _, driver := range sources.Drivers {
		if service := driver.Serve(config); service != nil {
			s.drivers = append(s.drivers, served.Service{Service: service, Sources: driver.Sources()})
		}
	}
}

// addPool gives the supervisor its sites and its loop.
func (p *parent) addPool(s *supervisor) {
	s.monitor = health.New(s.healthConfig())
	within(briefTimeout, s.monitor.CountConnections)
	s.builder.Failed = s.noteRecoveryError
	config := s.poolConfig()
	s.scheduler = schedule.New(schedule.Config{MaxChildren: s.Settings.MaxWorkers, Counters: s.observer, Log: s.log})
	if s.Network != nil {
		s.network = network.New(s.networkConfig(s.scheduler))
		s.sites, config.Sites, config.Start.Network = s.network, s.network, true
	} else {
		s.sites = served.NewLone(s.buildOnlySite(), s.scheduler)
	}
	s.processes = s.processLimit()
	config.Start.Residents.Names = p.residents
	config.Program, config.Log, config.LogContext = p.program, p.Log, s.observer.publisher.LogContext
	config.Backlog, config.Background, config.Database, config.Observer = s.sites, s.background, s.monitor, s.observer
	descriptors := capacity.NewDescriptors(capacity.DescriptorLimit(), s.Settings.Listen != "", s.Settings.Bundle() > 1)
	config.Limits = []capacity.Limit{s.processes, descriptors, s.monitor}
	config.Settle = func(death jobs.Death) []*jobs.Finished {
		return s.sites.Site(death.Site.ID).Recovery().SettleChild(death) // its offer keeps the site open
	}
	config.BeforeReload = func() {
		if p.template != nil {
			p.template.Replace() // OPcache cannot see a change that has kept a file's date
		}
		s.tellDriversOfNewCode()
		if s.network != nil {
			s.network.CodeChanged()
		}
	}
	config.AfterSignal = func() { pace.Wake(p.signalled) }
	if p.tenancy != nil {
		config.IsRationed, config.Memory.Read = true, p.tenancy.withinRoom(config.Memory.Read)
		s.observer.tenancy = p.tenancy
	}
	s.pool = pool.New(config)
}

func (s *supervisor) buildOnlySite() *served.Site {
	return s.builder.Build(served.Config{Target: s.Target, Log: s.log})
}

// noteRecoveryError does not let what one site's tables refuse make a network's pool less ready. A rehearsal shows whether it holds for all.
func (s *supervisor) noteRecoveryError(err error) {
	s.observer.DatabaseError()
	s.monitor.Failed(err.Error(), dberr.Permanent(err) && s.Network == nil)
}

// readWebhooks reads the listeners of the pool's only site, or of one of its network's.
func (s *supervisor) readWebhooks(ctx context.Context, site jobs.Site) (map[string][]string, error) {
	for announcer := range served.Each[source.Announcer](s.drivers) {
		return announcer.Webhooks(ctx, s.DatabasesOf(site.ID).DB)
	}
	return nil, nil
}

// watchCode returns nil if no process would be replaced for a change.
func (p *parent) watchCode(s *supervisor) (watch *codewatch.Watch) {
	if s.Site == nil || !s.Settings.Isolation.Renews() {
		return nil
	}
	// Discovery has booted the site in one way. If the pool has more, the watch soon lists the files anew.
	var loadedWith php.Adapter
	if adapters := s.adaptersInUse(); len(adapters) > 0 {
		loadedWith = adapters[0]
	}
	within(briefTimeout, func(ctx context.Context) {
		watch = codewatch.New(ctx, codewatch.Config{
			Site: *s.Site, DB: s.DB, Adapters: s.adaptersInUse, IsAtRest: s.isAtRest, Boot: s.background.Boot,
			Hello: s.Hello, LoadedAt: s.Boot.Began, LoadedWith: loadedWith, ReplaceCache: p.template.Replace, Changed: s.codeChanged, Log: p.Log,
		})
	})
	return watch
}

func (s *supervisor) adaptersInUse() (adapters []php.Adapter) {
	for loader := range served.Each[source.Loader](s.drivers) {
		if loading := loader.Loading(); loading.InUse {
			adapters = append(adapters, loading.Adapter)
		}
	}
	return adapters
}

// isAtRest is never so while processes wait for jobs with the site loaded, nor for a site that does not load and may be mended.
func (s *supervisor) isAtRest(ctx context.Context, since time.Time) bool {
	status, err := s.pool.Status(ctx)
	if err != nil || status.Unready != "" || status.Busy > 0 || !status.ActiveAt.Before(since) {
		return false
	}
	for loader := range served.Each[source.Loader](s.drivers) {
		if loader.Loading().WaitsLoaded {
			return false
		}
	}
	return true
}
