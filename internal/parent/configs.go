package parent

import (
	"cmp"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/background"
	"github.com/queuety-pool/queuety-pool/internal/capacity"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/web"
	"github.com/queuety-pool/queuety-pool/internal/parent/fleet"
	"github.com/queuety-pool/queuety-pool/internal/parent/health"
	"github.com/queuety-pool/queuety-pool/internal/parent/network"
	"github.com/queuety-pool/queuety-pool/internal/parent/schedule"
	"github.com/queuety-pool/queuety-pool/internal/parent/served"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/pool"
	"github.com/queuety-pool/queuety-pool/scaler"
)

// This file turns the settings into each package's own config. A driver is given those of source.Settings.

// leastProbeInterval keeps a WORKER_SLEEP of zero from spinning.
const leastProbeInterval = 5 * time.Millisecond

func (s *supervisor) probeEvery() time.Duration {
	// A site may have set a long sleep for the plugin's workers. The pool still notices demand at its scale interval.
	return max(min(s.Settings.Probe, max(s.Settings.ScaleInterval, time.Second)), leastProbeInterval)
}

func (s *supervisor) lease() jobs.Lease { return s.Database.Lease }

// lasts is false for a pool that ends by itself.
func (s *supervisor) lasts() bool { return !s.isFlush && !s.Settings.Once }

func (s *supervisor) driversConfig() *source.PoolConfig {
	s.poolKey = jobs.NewKey()
	config := &source.PoolConfig{
		Key: s.poolKey, Machine: s.machine, Lasts: s.lasts(), Settings: served.SettingsOf(s.Settings), Lease: s.lease(), ProbeEvery: s.probeEvery(), HandlersDir: s.handlersDir,
		Code: s.Site, Findings: s.Findings, Sources: s.Sources, Databases: s.Databases, HasOwnChild: s.Settings.Child != "",
		Background: s.background, Counters: s.observer, Log: s.log, Supervisor: s,
	}
	if s.Network != nil {
		config.Roster = s.Network.Roster
	}
	return config
}

func (s *supervisor) networkConfig(scheduler *schedule.Scheduler) network.Config {
	return network.Config{
		Target: s.Target, Builder: s.builder, Scheduler: scheduler, MaxChildren: s.Settings.MaxWorkers, Lasts: s.lasts(),
		Queues: s.Settings.Queues, ProbeEvery: s.probeEvery(), Housekeeping: s.Settings.Housekeeping, Lease: s.lease(), Counters: s.observer, Log: s.log,
	}
}

// poolConfig leaves out the parts that the pool is joined to.
func (s *supervisor) poolConfig() pool.Config {
	set := s.Settings
	limits := memory.Limits{Cap: set.MemoryLimit}
	if set.SystemMemory && !s.IsHosted { // a host says what is left, or one site's leak would end a job on each
		limits.System = memory.NewReader("/")
	}
	config := pool.Config{
		Size:   scaler.Policy{Min: set.MinWorkers, Max: set.MaxWorkers, IdleGrace: set.IdleGrace},
		BootOf: func(name jobs.Source) string { return sources.TraitsOf(name).Boot },
		Lease:  s.lease(), OneJob: set.Once, Flush: s.isFlush, MaxJobs: set.MaxJobs, Bundle: set.Bundle(),
		Memory: pool.MemoryConfig{
			Read: limits.Read, Reserve: set.SystemHeadroom, MaxPerChild: set.MaxMemory, JobHeadroom: set.MemoryHeadroom, SiteSize: s.Size, SiteHeap: s.Hello.Heap,
		},
		Start: wire.Start{
			Sources: set.Sources.Sources, Database: s.Database, WordPress: s.WordPressLocation, Pool: s.poolKey, Policy: set.Policy(), Budgets: set.Budgets, HandlersDir: s.handlersDir,
			Site: s.Site, Isolation: set.Isolation, LogLevel: set.LogLevel, HandlerWait: set.HandlerWait, IsBrief: s.IsHosted,
		},
	}
	if set.Bundle() > 1 {
		config.Start.Bundles = &wire.Bundles{MaxMemory: set.MaxMemory}
	}
	if set.Given(settings.DrainTimeout) {
		config.DrainTimeout = &set.DrainTimeout
	}
	for _, name := range s.possibleSources() {
		config.OnAbort = cmp.Or(config.OnAbort, sources.TraitsOf(name).OnAbort)
	}
	return config
}

// processLimit has the parent take its own threads first, so that the children are given only what is left.
func (s *supervisor) processLimit() *capacity.Processes {
	proc.ReserveThreads()
	return capacity.NewProcesses("/", capacity.Children{Most: s.Settings.MaxWorkers, HaveGoHandlers: s.Settings.Child != ""})
}

// ShapeOf says how many connections a pool on the target takes.
func ShapeOf(t *discovery.Target) health.Shape {
	isThere := t.Sources.Has
	if t.Network != nil {
		isThere = func(name jobs.Source) bool {
			return slices.ContainsFunc(roster.Served(t.Network.Sites), func(site roster.Site) bool { return site.Sources.Has(name) })
		}
	}
	shape := health.Shape{HasSite: t.Site != nil}
	for _, driver := range sources.Drivers {
		if slices.ContainsFunc(driver.Sources(), isThere) {
			shape.Drivers++
		}
	}
	return shape
}

func (s *supervisor) healthConfig() health.Config {
	return health.Config{
		DB: s.DB, Rehearsers: slices.Collect(served.Each[source.Rehearser](s.drivers)), IsAtRest: s.isAtRest, Lease: s.lease(), Shape: ShapeOf(s.Target), Log: s.log,
	}
}

// possibleSources is those of the drivers that have a part in the pool.
func (s *supervisor) possibleSources() (possible jobs.Sources) {
	for _, driver := range s.drivers {
		possible = append(possible, driver.Sources...)
	}
	return possible
}

// queuesShown is the queues that the pool was asked to serve, with each source that has none as one more.
func (s *supervisor) queuesShown() (names []string) {
	for _, name := range s.Settings.Sources.Sources {
		switch {
		case sources.HasQueues(name) && s.Sources.Has(name):
			names = append(names, s.Settings.Queues...)
		case !sources.HasQueues(name) && s.possibleSources().Has(name):
			names = append(names, name.Name())
		}
	}
	return names
}

func (s *supervisor) fleetConfig(version string, began time.Time) fleet.Config {
	config := fleet.Config{
		DB: s.DB, Machine: s.machine, Run: s.Settings.Run, Queues: s.queuesShown(), Version: version, Began: began, Every: s.Settings.Reporting, Retain: s.Settings.Retain,
	}
	if len(s.possibleSources()) > 1 {
		config.Sources = s.serving
	}
	return config
}

func (s *supervisor) backgroundConfig() background.Config {
	return background.Config{
		Site: s.Site, Places: s.backgroundPlaces(s.Settings.MaxWorkers), Lease: s.lease(), JobTimeout: s.Settings.Timeout, Lingers: !s.isFlush, Log: s.log,
	}
}

// backgroundPlaces has room for the job of each child, should all die together, and for one chore.
func (s *supervisor) backgroundPlaces(maxChildren int) int {
	if s.Network != nil {
		return maxChildren + 1 + network.MostTries(maxChildren) // those may all hang
	}
	return maxChildren + 1
}

func (s *supervisor) webQueue() web.Queue {
	return web.Queue{Scope: s.scope, Names: s.Settings.Queues, PoolKey: s.poolKey, Machine: s.observer.publisher.Name(), Run: s.Settings.Run}
}

// scope is the sites and their sources as they are now.
func (s *supervisor) scope() operator.Scope {
	if s.network != nil {
		return s.ScopeOf(s.network.Sites()...)
	}
	return s.ScopeOf(operator.Member{Sources: s.serving()})
}
