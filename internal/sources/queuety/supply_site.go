package queuety

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/claims"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/admission"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/backlog"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/chores"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/periodic"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/plugin"
)

// supply is Queuety on one site: its backlog, its schedules and its chores.
type supply struct {
	*backlog.Backlog
	pool   *source.PoolConfig
	site   *source.SiteConfig
	ticker *periodic.Ticker
	// chores goes by the site's own settings, and so is made anew when that is admitted.
	chores atomic.Pointer[chores.Chores]
}

var _ interface {
	source.Follower
	source.Planner
	source.Explainer
	source.Canceller
	source.Housekeeper
	source.Admitter
	source.CodeFollower
} = (*supply)(nil)

// Supply makes the site's backlog.
func (s *service) Supply(site *source.SiteConfig) source.Supply {
	set := s.pool.Settings
	gate := admission.Config{
		Budgets: set.Budgets, HasSite: s.pool.Code != nil, UseProfiles: set.Admission, ProfileWindow: set.ProfileWindow, ProfileTTL: set.ProfileTTL,
		MaxMemory: set.MaxMemory, MemoryHeadroom: set.MemoryHeadroom, OneJob: set.Once, Bundle: set.Bundle, HandlerWait: set.HandlerWait, Log: site.Log,
	}
	if set.Once && set.Timeout > 0 {
		gate.FinishBy = time.Now().Add(set.Timeout - set.TimeHeadroom)
	}
	own := &supply{pool: s.pool, site: site, Backlog: backlog.New(backlog.Config{
		Finder: jobtable.NewFinder(site.DB), Queues: set.Queues, Weights: set.Weights, MaxChildren: set.MaxWorkers,
		ProbeEvery: s.pool.ProbeEvery, Changed: site.Changed, Timeout: s.pool.Lease.NetworkTimeout(),
		Admission: gate, Handlers: s.handlers, Observer: s.pool.Counters, Log: site.Log,
	})}
	own.ticker = periodic.NewTicker(site.DB, site.Log, own.ProbeNow)
	own.setChores(set)
	return own
}

// Run also makes the schedules' ticks, until the pool drains.
func (s *supply) Run(ctx context.Context) {
	var beside sync.WaitGroup
	defer beside.Wait()
	if s.pool.Lasts {
		untilDrain, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(s.site.Background.UntilStop, stop)()
		beside.Go(func() { s.ticker.Run(untilDrain) })
	}
	s.Backlog.Run(ctx)
}

// Exhausted takes in that a tick may be due, or may just have added a job.
func (s *supply) Exhausted(now, since time.Time) bool {
	if !s.pool.Lasts {
		return s.Backlog.Exhausted(now, since)
	}
	isCalm, addedAt := s.ticker.IsCalm(since)
	if addedAt.After(since) {
		since = addedAt
	}
	return s.Backlog.Exhausted(now, since) && isCalm
}

// Follow also lets a schedule go on that has waited for the job.
func (s *supply) Follow(now time.Time, finished *jobs.Finished, hurry bool) {
	s.Backlog.Follow(now, finished, hurry)
	s.ticker.JobEnded()
}

func (s *supply) setChores(set *source.Settings) {
	s.chores.Store(chores.New(chores.Config{
		Store: jobclaims.In(s.site.DB), Background: s.site.Background, Adopt: s.adopt, Lease: s.pool.Lease, JobTimeout: set.Timeout, Log: s.site.Log,
	}))
}

func (s *supply) adopt(ctx context.Context, orphans []claims.Orphan) {
	s.site.Keeper.Adopt(ctx, names.Queuety, orphans)
}

// DoChores does those that are due. On a closed site of a network, they include a tick that has been held up.
func (s *supply) DoChores(ctx context.Context) error {
	if s.site.Site.IsInNetwork() {
		s.ticker.TickDue(ctx)
	}
	return s.chores.Load().Do(ctx)
}

// Cancelled picks out the jobs whose rows an operator has buried.
func (s *supply) Cancelled(ctx context.Context, _ jobs.Source, ids []uint64) ([]uint64, error) {
	return jobclaims.In(s.site.DB).Cancelled(ctx, ids)
}

// Admit prepares for the plugin, if it keeps its jobs where the store looks.
func (s *supply) Admit(ctx context.Context) (*source.Settings, error) {
	work := s.site.Background
	process, err := work.Boot(ctx, php.Config{Site: work.Site(), Adapter: plugin.Adapter, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	found, err := Driver{}.Find(process, s.site.Log)
	if err != nil {
		return nil, err
	}
	if err := s.pool.Findings.CheckPlugin(found, s.site.DB.Tables, s.site.Site.IsInNetwork()); err != nil {
		return nil, err
	}
	if !s.site.Site.IsInNetwork() {
		return s.pool.Settings, jobclaims.In(s.site.DB).Prepare(ctx)
	}
	return s.admitToNetwork(ctx, process.Hello)
}

// admitToNetwork goes by the site's own constants from now on.
func (s *supply) admitToNetwork(ctx context.Context, hello php.Hello) (*source.Settings, error) {
	own, err := s.site.Keeper.SettingsWith(hello)
	if err != nil {
		return nil, err
	}
	if err := jobclaims.In(s.site.DB).Prepare(ctx); err != nil {
		return nil, err
	}
	s.SetBudgets(own.Budgets)
	s.setChores(own)
	return own, nil
}
