package parent

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/backlog"
	"github.com/queuety-pool/queuety-pool/internal/parent/chores"
	"github.com/queuety-pool/queuety-pool/internal/parent/health"
	"github.com/queuety-pool/queuety-pool/internal/parent/lines"
	"github.com/queuety-pool/queuety-pool/internal/parent/recovery"
	"github.com/queuety-pool/queuety-pool/internal/parent/rota"
	"github.com/queuety-pool/queuety-pool/internal/parent/sitewatch"
	"github.com/queuety-pool/queuety-pool/internal/parent/upkeep"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/pool"
	"github.com/queuety-pool/queuety-pool/signals"
)

const (
	// briefTimeout bounds each statement that a pool makes just before its loop, or after it.
	briefTimeout = 2 * time.Second
	// webhooksTimeout bounds the sending of what is queued when the pool stops.
	webhooksTimeout = 6 * time.Second
	publishTimeout  = 5 * time.Second
)

// supervisor is the loop and all that runs beside it.
type supervisor struct {
	*services
	pool     *pool.Pool
	backlog  *rota.Rota
	upkeep   *upkeep.Upkeep // nil without hook jobs
	monitor  *health.Monitor
	recovery *recovery.Recovery
}

func (p *parent) newSupervisor(target *discovery.Target) *supervisor {
	s := &supervisor{services: newServices(target, p.handlersDir, p.Options, p.metrics, p.began)}
	config := s.poolConfig()
	backlogs := rota.Config{Changed: make(chan struct{}, 1), Observer: s.observer}
	backlogs.Queuety = backlog.New(s.backlogConfig(backlogs.Changed))
	if s.Hooks != nil {
		config.Start.Hooks = &wire.Hooks{Database: s.HookDatabase, Pool: jobs.NewKey()}
		backlogs.Lines = s.addHookJobs(config.Start.Hooks.Pool, backlogs.Changed, p.Flush == nil && !s.Settings.Once)
	}
	s.backlog, s.monitor = rota.New(backlogs, s.Sources), health.New(s.healthConfig())
	within(briefTimeout, s.monitor.CountConnections)
	s.recovery = recovery.New(s.recoveryConfig(func(err error) {
		s.observer.DatabaseError()
		s.monitor.Failed(err.Error(), dberr.Permanent(err))
	}))

	config.Flush, config.Program, config.Log = p.Flush != nil, p.program, p.Log
	config.Backlog, config.Background, config.Database, config.Observer = s.backlog, s.background, s.monitor, s.observer
	config.Limits = append(s.systemLimits(), s.monitor)
	config.Settle, config.LogContext = s.recovery.SettleChild, s.observer.publisher.LogContext
	if p.template != nil {
		config.BeforeReload = p.template.Replace // OPcache cannot see a change that has kept a file's date
	}
	s.pool = pool.New(config)
	return s
}

// addHookJobs makes their backlog, and the upkeep that tells it what the site has.
func (s *supervisor) addHookJobs(poolKey uint64, changed chan<- struct{}, poolLasts bool) *lines.Lines {
	ofLines, ofUpkeep := s.linesConfig(poolKey), s.upkeepConfig()
	ofLines.Changed, ofLines.Doubt = changed, func() { s.upkeep.Doubt() }
	ofUpkeep.Lines, ofUpkeep.Lasts = lines.New(ofLines), poolLasts
	ofUpkeep.Serve = func(sources jobs.Sources) {
		s.serving.Store(&sources)
		s.backlog.Serve(sources)
	}
	ofUpkeep.IsFit = func(ctx context.Context) bool {
		status, err := s.pool.Status(ctx)
		return err == nil && status.IsFit()
	}
	s.upkeep = upkeep.New(ofUpkeep)
	return ofUpkeep.Lines
}

func (s *supervisor) siteChanged() {
	s.pool.SiteChanged()
	if s.upkeep != nil {
		s.upkeep.SiteChanged()
	}
}

// watchSite returns nil if no process would be replaced for a change.
func (p *parent) watchSite(s *supervisor) (watch *sitewatch.Watch) {
	if s.Site == nil || !s.Settings.Isolation.Renews() {
		return nil
	}
	within(briefTimeout, func(ctx context.Context) {
		watch = sitewatch.New(ctx, sitewatch.Config{
			Site: *s.Site, DB: s.Store.DB, Hello: s.Hello, LoadedAt: s.Boot.Began, FilesChanged: p.template.Replace, Changed: s.siteChanged, Log: p.Log,
		})
	})
	return watch
}

func (p *parent) supervise(target *discovery.Target, intents <-chan signals.Intent) error {
	s := p.newSupervisor(target)
	drainedAlready := p.setPool(s.pool)
	if drainedAlready {
		awaitStop(intents)
		return nil
	}
	if p.server != nil {
		p.server.Attach(s.webQueue())
	}
	s.announce(p.Version)
	s.warnOfCron()

	ctx, stop := context.WithCancel(context.Background())
	var beside sync.WaitGroup
	beside.Go(func() { s.backlog.Run(ctx) })
	beside.Go(func() { s.keepPublishing(ctx) })
	beside.Go(func() { s.monitor.Run(ctx) })
	if watch := p.watchSite(s); watch != nil {
		beside.Go(func() { watch.Run(ctx) })
	}
	if s.upkeep != nil {
		beside.Go(func() {
			if err := s.upkeep.Run(); err != nil {
				s.pool.GiveUp(err)
			}
		})
	}
	switch {
	case p.Flush != nil:
		p.Flush.Begin(target)
		s.recovery.BeginForFlush(s.Settings.Queues)
	case !s.Settings.Once:
		s.startPeriodicWork()
	}
	err := s.pool.Run(intents)
	stop()
	beside.Wait()

	s.close()
	if p.Flush != nil {
		p.Flush.End(target)
	}
	p.Log.Info("pool stopped")
	return err
}

func awaitStop(intents <-chan signals.Intent) {
	for intent := range intents {
		if intent != signals.Reload {
			return
		}
	}
}

func (s *supervisor) announce(version string) {
	queues, table := strings.Join(s.Settings.Queues, ","), s.Database.Tables.Jobs
	if !s.hasQueuety() {
		queues, table = "", ""
	}
	s.log.Info("pool started", "version", version, "machine", s.observer.publisher.Name(), "queues", queues,
		"min", s.Settings.MinWorkers, "max", s.Settings.MaxWorkers, "table", table, "sources", strings.Join(s.Sources.Names(), ","))
	if s.LacksWantedActions() {
		s.log.Warn(discovery.NoActionScheduler)
	}
	if s.Hooks != nil {
		within(briefTimeout, s.warnOfEngines)
	}
}

func (s *supervisor) warnOfEngines(ctx context.Context) {
	if unsafe, _ := s.Hooks.WithoutTransactions(ctx); len(unsafe) > 0 {
		s.log.Warn(strings.Join(unsafe, " and ") + discovery.LacksTransactions)
	}
}

func (s *supervisor) warnOfCron() {
	hasOtherHandlers := s.handlers.Dir != "" || s.Settings.Child != ""
	if hasOtherHandlers && s.SharesQueueWithCron() {
		s.log.Warn(discovery.CronTakesJobs)
	}
	if s.ReplacesCron() {
		s.log.Warn(discovery.CronIsReplaced)
	}
}

func (s *supervisor) startPeriodicWork() {
	databaseAnswers := func() bool { return s.backlog.Contact().Answers() }
	for _, watch := range s.recovery.Periodic(s.Settings.Queues) {
		go s.background.Repeat(watch, databaseAnswers)
	}
	go s.background.Repeat(chores.Periodic(s.choresConfig(s.recovery)), databaseAnswers)
}

func (s *supervisor) keepPublishing(ctx context.Context) {
	tick := time.NewTicker(s.Settings.Reporting)
	defer tick.Stop()
	for ctx.Err() == nil {
		s.publish(ctx)
		select {
		case <-ctx.Done():
		case <-tick.C:
		}
	}
}

func (s *supervisor) publish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	status, err := s.pool.Status(ctx)
	if err != nil {
		return
	}
	if err := s.observer.publisher.Publish(ctx, &status); err != nil {
		s.observer.DatabaseError()
	}
}

// close writes the last tally, and waits for the site's shutdown hooks and for the webhooks.
func (s *supervisor) close() {
	within(briefTimeout, func(ctx context.Context) { _ = s.observer.publisher.Publish(ctx, &pool.Status{}) })
	s.background.Close()
	within(webhooksTimeout, s.observer.webhooks.Close)
}

func within(limit time.Duration, work func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	work(ctx)
}
