package parent

import (
	"context"
	"strings"
	"sync"
	"time"

	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/command/version"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/parent/backlog"
	"github.com/queuety-pool/queuety-pool/internal/parent/fleet"
	"github.com/queuety-pool/queuety-pool/internal/parent/health"
	"github.com/queuety-pool/queuety-pool/internal/parent/metrics"
	"github.com/queuety-pool/queuety-pool/internal/parent/supervision"
	"github.com/queuety-pool/queuety-pool/internal/parent/upkeep"
	"github.com/queuety-pool/queuety-pool/internal/parent/webhook"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/pool"
	"github.com/queuety-pool/queuety-pool/signals"
)

// lastWords bounds each thing that a pool still does once its children are gone.
const lastWords = 2 * time.Second

func (s *service) supervise(target *discovery.Target, intents <-chan signals.Intent) error {
	effective, db := target.Settings, target.Store
	effective.Handlers = s.handlers
	events := &observer{Metrics: s.metrics, log: s.Log, progress: s.Flush, reporter: fleet.NewReporter(db, effective, s.began), webhooks: webhook.Start(db.Webhooks, s.Log)}
	jobs := backlog.New(db, effective, target.Site != nil, events, s.Log)
	monitor := health.New(db, effective, target.Site != nil, s.Log)
	within(lastWords, monitor.CountConnections)
	keep := newUpkeep(target, events, monitor.Failed)
	p := pool.New(supervision.Config{
		Settings: effective, Flush: s.Flush != nil, Child: s.child, Backlog: jobs, Memory: memory.NewReader("/"),
		Observer: events, Log: s.Log, Upkeep: keep, Database: monitor, Limits: append(systemLimits(target), monitor),
		Context: func(state supervision.PoolState) string { return events.reporter.Context(&state) },
		Start: wire.Start{
			Database: target.Database, Policy: effective.Policy(), Budgets: effective.Budgets, HandlersDir: effective.Handlers, Site: target.Site,
		},
	})
	if !s.adopt(p) {
		for <-intents == signals.Reload {
			continue
		}
		return nil
	}
	if s.server != nil {
		s.server.Attach(db, effective, events.reporter.Name())
	}
	s.Log.Info("pool started", "version", version.String(), "machine", events.reporter.Name(), "queues", strings.Join(effective.Queues, ","),
		"min", effective.MinWorkers, "max", effective.MaxWorkers, "table", target.Database.Tables.Jobs)
	s.warnOfCron(target)

	ctx, stop := context.WithCancel(context.Background())
	var beside sync.WaitGroup
	beside.Go(func() { jobs.Run(ctx) })
	beside.Go(func() { report(ctx, p, events, effective.Reporting) })
	beside.Go(func() { monitor.Run(ctx) })
	if s.Flush != nil {
		s.Flush.Begin(target)
		keep.FinishHandedOver()
	} else if !effective.Once {
		keep.Start(jobs.Contact)
	}
	err := p.Run(intents)
	stop()
	beside.Wait()

	within(lastWords, func(ctx context.Context) { _ = events.reporter.Report(ctx, &supervision.PoolState{}) })
	keep.Close()
	within(3*lastWords, events.webhooks.Close)
	if s.Flush != nil {
		s.Flush.End(target)
	}
	s.Log.Info("pool stopped")
	return err
}

func (s *service) warnOfCron(target *discovery.Target) {
	hasOtherHandlers := target.Settings.Handlers != "" || target.Settings.Child != ""
	if hasOtherHandlers && target.SharesQueueWithCron() {
		s.Log.Warn(discovery.CronTakesJobs)
	}
	if target.ReplacesCron() {
		s.Log.Warn(discovery.CronIsReplaced)
	}
}

func newUpkeep(target *discovery.Target, events *observer, failed func(message string, permanent bool)) *upkeep.Upkeep {
	return upkeep.New(upkeep.Config{
		Store: target.Store, Settings: target.Settings, Site: target.Site, Observer: events, Log: events.log, Failed: failed,
		Context: func() string { return events.reporter.Context(nil) },
	})
}

func within(limit time.Duration, work func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	work(ctx)
}

func report(ctx context.Context, p *pool.Pool, events *observer, period time.Duration) {
	tick := time.NewTicker(period)
	defer tick.Stop()
	for ctx.Err() == nil {
		write, cancel := context.WithTimeout(ctx, 5*time.Second)
		if state, err := p.State(write); err == nil && events.reporter.Report(write, &state) != nil {
			events.DatabaseError()
		}
		cancel()
		select {
		case <-ctx.Done():
		case <-tick.C:
		}
	}
}

// Recover settles, now, the stale rows and expired claims of the queues, or of all.
func Recover(ctx context.Context, target *discovery.Target, queues []string, log *slog.Logger) (total int, err error) {
	events := &observer{
		Metrics: metrics.New(nil), log: log, reporter: fleet.NewReporter(target.Store, target.Settings, time.Now()),
		webhooks: webhook.Start(target.Store.Webhooks, log),
	}
	keep := newUpkeep(target, events, func(string, bool) {})
	defer events.webhooks.Close(ctx)
	defer keep.Close()
	return keep.RecoverNow(ctx, queues)
}
