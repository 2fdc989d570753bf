package parent

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/operator/web"
	"github.com/queuety-pool/queuety-pool/internal/parent/admission"
	"github.com/queuety-pool/queuety-pool/internal/parent/background"
	"github.com/queuety-pool/queuety-pool/internal/parent/backlog"
	"github.com/queuety-pool/queuety-pool/internal/parent/capacity"
	"github.com/queuety-pool/queuety-pool/internal/parent/chores"
	"github.com/queuety-pool/queuety-pool/internal/parent/fleet"
	"github.com/queuety-pool/queuety-pool/internal/parent/health"
	"github.com/queuety-pool/queuety-pool/internal/parent/recovery"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/pool"
	"github.com/queuety-pool/queuety-pool/scaler"
)

// This file turns the settings into each package's own config. No package below this one reads them.

// leastProbeInterval keeps a WORKER_SLEEP of zero from spinning.
const leastProbeInterval = 5 * time.Millisecond

func (s *services) backlogConfig() backlog.Config {
	set := s.Settings
	gate := admission.Config{
		Budgets: set.Budgets, HasSite: s.Site != nil, UseProfiles: set.Admission, ProfileWindow: set.ProfileWindow, ProfileTTL: set.ProfileTTL,
		MaxMemory: set.MaxMemory, MemoryHeadroom: set.MemoryHeadroom, OneJob: set.Once, Log: s.log,
	}
	if set.Once && set.Timeout > 0 {
		gate.FinishBy = time.Now().Add(set.Timeout - set.TimeHeadroom)
	}
	// A site may have set a long sleep for the plugin's workers. The pool still notices demand at its scale interval.
	probeEvery := min(set.Probe, max(set.ScaleInterval, time.Second))
	return backlog.Config{
		Finder: s.Store.Source.Finder(), Queues: set.Queues, MaxChildren: set.MaxWorkers,
		ProbeEvery: max(probeEvery, leastProbeInterval), Timeout: s.lease().NetworkTimeout(),
		Admission: gate, Handlers: s.handlers, Observer: s.observer, Log: s.log,
	}
}

// poolConfig leaves out the parts that the pool is joined to.
func (s *services) poolConfig() pool.Config {
	set := s.Settings
	limits := memory.Limits{Cap: set.MemoryLimit}
	if set.SystemMemory {
		limits.System = memory.NewReader("/")
	}
	config := pool.Config{
		Size:  scaler.Policy{Min: set.MinWorkers, Max: set.MaxWorkers, IdleGrace: set.IdleGrace},
		Lease: s.lease(), OneJob: set.Once, MaxJobs: set.MaxJobs,
		Memory: pool.MemoryConfig{
			Read: limits.Read, Reserve: set.SystemHeadroom, MaxPerChild: set.MaxMemory, JobHeadroom: set.MemoryHeadroom, SiteSize: s.Size, SiteHeap: s.Hello.Heap,
		},
		Start: wire.Start{Database: s.Database, Policy: set.Policy(), Budgets: set.Budgets, HandlersDir: s.handlers.Dir, Site: s.Site, Isolation: set.Isolation},
	}
	if set.Given(settings.DrainTimeout) {
		config.DrainTimeout = &set.DrainTimeout
	}
	return config
}

// systemLimits is what the operating system bounds a pool by, besides memory. The parent takes its own
// threads first, so that the children are given only what is left.
func (s *services) systemLimits() []capacity.Limit {
	proc.ReserveThreads()
	return []capacity.Limit{
		capacity.NewProcesses("/", capacity.Children{Most: s.Settings.MaxWorkers, HaveGoHandlers: s.Settings.Child != ""}),
		capacity.NewDescriptors(s.Settings.Listen != ""),
	}
}

func (s *services) healthConfig() health.Config {
	return health.Config{Store: s.Store, Lease: s.lease(), HasSite: s.Site != nil, Log: s.log}
}

func (s *services) fleetConfig(version string, began time.Time) fleet.Config {
	return fleet.Config{Store: s.Store, Run: s.Settings.Run, Queues: s.Settings.Queues, Version: version, Began: began}
}

func (s *services) backgroundConfig() background.Config {
	return background.Config{Site: s.Site, MaxChildren: s.Settings.MaxWorkers, Lease: s.lease(), JobTimeout: s.Settings.Timeout, Log: s.log}
}

func (s *services) recoveryConfig(failed func(error)) recovery.Config {
	return recovery.Config{
		Store: s.Store, Background: s.background, Handlers: s.handlers,
		Lease: s.lease(), Policy: s.Settings.Policy(), StaleTimeout: s.Settings.StaleTimeout,
		LogContext: func() string { return s.observer.publisher.LogContext(nil) }, Finished: s.observer.Finished, Failed: failed, Log: s.log,
	}
}

func (s *services) choresConfig(orphans *recovery.Recovery) chores.Config {
	return chores.Config{
		Store: s.Store, Background: s.background, Recovery: orphans,
		Every: s.Settings.Housekeeping, Lease: s.lease(), JobTimeout: s.Settings.Timeout, Log: s.log,
	}
}

func (s *services) webQueue() web.Queue {
	return web.Queue{Operator: s.Operator(), Names: s.Settings.Queues, Machine: s.observer.publisher.Name(), Run: s.Settings.Run}
}
