package hooks

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/checks"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/history"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/holds"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/lines"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/upkeep"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/wordpress"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// Traits has only actions need a survey. For an event, that would double the boots.
func (Driver) Traits(name jobs.Source) source.Traits {
	return source.Traits{
		Boot: lines.Boot, NeedsFreshSurvey: name == names.Actions,
		OnAbort: "Queuety's get their attempts back, and actions and events fail", Describe: describeAttempt, OnlyLooked: onlyLooked,
	}
}

func onlyLooked(job jobs.Finished) bool {
	return job.Job.Source == names.Cron && job.Outcome == jobs.Completed && cron.EveryRunner.Has(job.Job.Handler)
}

func describeAttempt(job jobs.Finished) (slog.Level, string) {
	kind := "event"
	switch {
	case job.Job.ID == hookjob.SweepID:
		kind = "sweep"
	case job.Job.Source == names.Actions:
		kind = "action"
	}
	switch {
	case job.Refused:
		return slog.LevelWarn, "the " + kind + " was taken over while it ran"
	case job.WasGivenUp():
		return slog.LevelWarn, kind + " cancelled"
	case job.Outcome == jobs.Retried:
		return slog.LevelWarn, kind + " failed and will be retried"
	case job.Outcome == jobs.Buried:
		return slog.LevelError, kind + " failed"
	}
	return slog.LevelDebug, kind + " " + string(job.Outcome)
}

// service is the part of actions and events in a pool.
type service struct {
	pool    *source.PoolConfig
	history *history.Recorder
	// historyIsRefused says that this has been logged.
	historyIsRefused bool
	// holds and cronKeeper are nil in a network that wants neither source, and has the driver only for its surveys.
	holds      *holds.Watch
	cronKeeper *upkeep.CronKeeper
	// cache is a network's, and cacheRefusal its last verdict. A pool's only site has its own.
	cache        upkeep.CacheCheck
	cacheRefusal atomic.Pointer[error]
}

var _ interface {
	source.Runner
	source.Rehearser
	source.Warner
	source.Recorder
	source.Loader
	source.CodeFollower
	source.Warden
} = (*service)(nil)

// Serve returns nil for a pool that wants neither source, unless it needs the surveys of a network.
func (Driver) Serve(pool *source.PoolConfig) source.Service {
	isWanted := pool.WordPressDB != nil && slices.ContainsFunc(Driver{}.Sources(), pool.Settings.Sources.Has)
	if !isWanted && pool.Roster == nil {
		return nil
	}
	s := &service{pool: pool, history: history.New(hookclaims.In(pool.WordPressDB), pool.Supervisor.LogContext)}
	s.cacheRefusal.Store(new(error))
	if s.wants(names.Actions) || s.wants(names.Cron) {
		s.holds = holds.NewWatch(holds.Config{DB: pool.WordPressDB, Site: *pool.Code, Timeout: pool.Lease.NetworkTimeout(), Log: pool.Log})
		s.cronKeeper = upkeep.NewCronKeeper(*pool.Code, pool.Log)
	}
	return s
}

func (s *service) wants(name jobs.Source) bool { return s.pool.Settings.Sources.Has(name) }

// Run watches the requests that store jobs, and mends cron options.
func (s *service) Run(ctx context.Context) {
	if s.holds == nil {
		return
	}
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { s.holds.Run(ctx) })
	s.cronKeeper.Run(ctx)
}

// CodeChanged is for the parts that go by how the site connects to its database and its cache.
func (s *service) CodeChanged() {
	if s.holds != nil {
		s.holds.CodeChanged()
		s.cronKeeper.CodeChanged()
	}
	s.cache.Doubt()
}

// Rehearse tries the statements on claims.
func (s *service) Rehearse() error {
	session, err := hookclaims.In(s.pool.WordPressDB).Session(0, 0)
	if err != nil {
		return err
	}
	defer session.Close()
	return session.Rehearse()
}

// Warnings is of a site without the Action Scheduler that was asked for, and of tables that have no transactions.
func (s *service) Warnings(ctx context.Context) (warnings []string) {
	if s.wants(names.Actions) && !s.pool.Settings.Whichever && !s.pool.Sources.Has(names.Actions) {
		warnings = append(warnings, checks.NoActionScheduler)
	}
	if unsafe, _ := hookclaims.In(s.pool.WordPressDB).WithoutTransactions(ctx); len(unsafe) > 0 {
		warnings = append(warnings, strings.Join(unsafe, " and ")+checks.LacksTransactions)
	}
	return warnings
}

// Loading is always in use, since each survey boots the site so.
func (s *service) Loading() source.Loading {
	return source.Loading{Adapter: wordpress.Adapter, InUse: true}
}

// Note adds an action or an event to the history.
func (s *service) Note(now time.Time, job jobs.Finished) {
	if (Driver{}).Sources().Has(job.Job.Source) {
		s.history.Note(now, job)
	}
}

// Write says once what keeps it from storing the history. The jobs themselves lose nothing by it.
func (s *service) Write(ctx context.Context, now time.Time) {
	err := s.history.Write(ctx, now)
	if dberr.Permanent(err) && !s.historyIsRefused {
		s.historyIsRefused = true
		s.pool.Log.Warn("the figures and failures of actions and events cannot be stored, so stats and the console lack them", "error", err.Error())
	}
}
