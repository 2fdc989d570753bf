package hooks

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/lines"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/upkeep"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// quietProbeEvery is the time between two reads of a pool's only site, when that has had no new job for a while.
const quietProbeEvery = time.Second

// supply is the actions and events of one site: their lines, and the upkeep that tells those what the site has.
type supply struct {
	*lines.Lines
	service *service
	site    *source.SiteConfig
	upkeep  *upkeep.Upkeep
	// refusal is why the last survey has not admitted Queuety. Only the goroutine that surveys uses it.
	refusal error
}

var _ interface {
	source.Follower
	source.Explainer
	source.Canceller
	source.ClaimReader
	source.PauseKeeper
	source.CodeFollower
	source.Surveyor
} = (*supply)(nil)

// Supply joins the site's lines to its upkeep.
func (s *service) Supply(site *source.SiteConfig) source.Supply {
	own := &supply{service: s, site: site}
	own.Lines = lines.New(own.linesConfig())
	own.upkeep = upkeep.New(own.upkeepConfig())
	switch {
	case !own.isInNetwork():
	case site.Sources.Has(names.Cron): // an event needs no survey
		own.SetPlan(lines.Plan{Cron: lines.ByKey})
	default:
		own.SetPlan(lines.Plan{})
	}
	return own
}

func (s *supply) isInNetwork() bool { return s.site.Site.IsInNetwork() }

func (s *supply) linesConfig() lines.Config {
	pool, set := s.service.pool, s.service.pool.Settings
	config := lines.Config{
		Claims: hookclaims.In(s.site.WordPressDB), Pool: pool.Key, Parallel: set.Parallel, Timeouts: set.Timeouts,
		ProbeEvery: pool.ProbeEvery, Timeout: pool.Lease.NetworkTimeout(), StarvedAfter: set.Lease,
		Holds: s.service.holds, Mend: s.service.Mend, Changed: s.site.Changed, Observer: pool.Counters, Log: s.site.Log,
	}
	if s.isInNetwork() { // nobody keeps WP-Cron's lock there, so each event's own process takes it
		config.Doubt, config.Breached, config.TakesCronLock = s.site.Keeper.Doubt, func() {}, pool.Lasts
		return config
	}
	config.Doubt, config.Breached = func() { s.upkeep.Doubt() }, func() { s.upkeep.RenewCronLock() }
	if !set.ProbeIsGiven {
		config.QuietProbeEvery = quietProbeEvery
	}
	return config
}

func (s *supply) upkeepConfig() upkeep.Config {
	pool := s.service.pool
	config := upkeep.Config{
		Wanted:  pool.Settings.Sources,
		Serving: slices.DeleteFunc(slices.Clone(upkeep.Surveyed), func(name jobs.Source) bool { return !s.site.Sources.Has(name) }),
		Serve:   func(present jobs.Sources) { s.site.Keeper.SetServed(upkeep.Surveyed, present) },
		AdmitQueuety: func(ctx context.Context) error {
			s.refusal = s.site.Keeper.Admit(ctx, names.Queuety)
			return s.refusal
		},
		HasDefaultQueue: jobs.HasDefaultQueue(pool.Settings.Queues), Lasts: pool.Lasts, IsInNetwork: s.isInNetwork(), Every: pool.Settings.Housekeeping, Machine: pool.Machine,
		DB: s.site.WordPressDB, Lines: s.Lines, Background: s.site.Background, Keeper: s.service.cronKeeper, IsFit: pool.Supervisor.IsFit, Log: s.site.Log,
	}
	if s.isInNetwork() {
		config.CacheRefusal = s.service.lastCacheRefusal
	}
	return config
}

// Run reads the lines, and keeps the site's own runners out. On a pool's only site it also makes the surveys.
func (s *supply) Run(ctx context.Context) {
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { s.Lines.Run(ctx) })
	if s.isInNetwork() {
		s.upkeep.KeepMarkers(ctx)
	} else if err := s.upkeep.Run(ctx); err != nil {
		s.service.pool.Supervisor.GiveUp(err)
	}
}

// CodeChanged has the next survey take nothing for granted.
func (s *supply) CodeChanged() { s.upkeep.CodeChanged() }

// KeepsPause reports whether either source has one.
func (s *supply) KeepsPause() bool { return s.HasPause(names.Actions) || s.HasPause(names.Cron) }

// Cancelled picks out the jobs whose claims an operator has marked.
func (s *supply) Cancelled(ctx context.Context, name jobs.Source, ids []uint64) ([]uint64, error) {
	return hookclaims.In(s.site.WordPressDB).Cancelled(ctx, name, ids)
}

// Survey is a round of the upkeep.
func (s *supply) Survey(ctx context.Context, readmit bool) source.Survey {
	s.refusal = nil
	if readmit {
		s.upkeep.Readmit()
	}
	site, err := s.upkeep.Round(ctx)
	if site == nil || ctx.Err() != nil {
		return source.Survey{BootError: err}
	}
	s.upkeep.NoteFailure(err)
	if s.refusal == nil {
		return source.Survey{Loaded: true}
	}
	why := jobs.CleanText(s.refusal.Error(), jobs.MaxErrorText)
	return source.Survey{Loaded: true, Refused: jobs.Sources{names.Queuety}, Refusal: "Queuety's jobs cannot be run: " + why}
}

// Lapse starts no more actions before the next survey, and leaves the events that only look for jobs.
func (s *supply) Lapse(listed roster.Site) {
	plan := s.Plan()
	if plan.Actions == lines.ByKey {
		plan.Actions = lines.NotRun
	}
	plan.IsPartial, plan.PassedOver = false, cron.RunnersOf(s.service.pool.Roster, listed)
	s.SetPlan(plan)
	s.upkeep.LetRunnersIn()
}

// Coverage goes by the plan. The table of actions still shows those that a sweep will find, and the cron option does not.
func (s *supply) Coverage(name jobs.Source) source.Coverage {
	way := s.Plan().WayOf(name)
	return source.Coverage{IsRun: way != lines.NotRun, IsSwept: way == lines.BySweep, IgnoresTables: way == lines.BySweep && name == names.Cron}
}

// Hear asks for a survey if the plan is yet to allow for a source that hides its jobs.
func (s *supply) Hear(hidden jobs.Sources) {
	plan := s.Plan()
	isNewsOfEvents := hidden.Has(names.Cron) && plan.Cron == lines.ByKey
	isNewsOfActions := hidden.Has(names.Actions) && s.service.wants(names.Actions) && plan.Actions != lines.BySweep
	if isNewsOfEvents || isNewsOfActions {
		s.site.Keeper.Doubt()
	}
}

// BootError is that of the upkeep.
func (s *supply) BootError() error { return s.upkeep.BootError() }

// IsAboutToStart reports whether a due job is held.
func (s *supply) IsAboutToStart(now time.Time) bool { return s.Holds(now) }
