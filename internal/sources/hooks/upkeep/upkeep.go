// Package upkeep does for a site's hook jobs all but run them. It follows which sources the site has and how each
// can be run, keeps the site's own runners out while the pool is fit, and has Action Scheduler clean up.
package upkeep

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/background"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/lines"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/wordpress"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

const (
	// longestRest is that between two rounds, unless Action Scheduler's own event does the clean-up. Then it is longestRestBesideEvent.
	longestRest, longestRestBesideEvent = time.Minute, 10 * time.Minute
	// shortestRest paces the rounds that are asked for, and afterFailure those of a site that does not load.
	shortestRest, afterFailure = 250 * time.Millisecond, 2 * time.Second
	// stepTimeout bounds each piece of the site's code in a round.
	stepTimeout = 20 * time.Second
)

// Config is what upkeep works with.
type Config struct {
	// Wanted is the sources that were asked for, and Serving those that the site had at the start.
	Wanted, Serving jobs.Sources
	// HasDefaultQueue says that the pool's queues include Queuety's default one.
	HasDefaultQueue bool
	// Lasts is false for a pool that ends by itself. That one leaves the site's own runners alone.
	Lasts bool
	// IsInNetwork says that Serving is only a guess, so that a source which the first round adds is no news.
	IsInNetwork bool
	Every       time.Duration
	// Machine names the pool on its markers.
	Machine string

	DB         *client.DB
	Lines      *lines.Lines
	Background *background.Work
	Keeper     *CronKeeper
	// IsFit reports whether the pool can be expected to start jobs.
	IsFit func(context.Context) bool
	// AdmitQueuety checks that the pool can serve a plugin that has come since it started.
	AdmitQueuety func(context.Context) error
	// CacheRefusal is set in a network, which checks the object cache once for all its sites.
	CacheRefusal func() error
	// Serve is told of each change to the sources.
	Serve func(jobs.Sources)
	Log   *slog.Logger
}

// Upkeep is that of one site.
type Upkeep struct {
	config Config
	// asked is for a round, and renewalAsked for WP-Cron's lock alone.
	asked, renewalAsked chan struct{}
	// siteHasChanged has the next round forget what only a run of the queue can show.
	siteHasChanged  atomic.Bool
	markers         *markers
	cache           CacheCheck
	cronWish        atomic.Pointer[cronWish]
	mayHoldCronLock atomic.Bool
	bootError       atomic.Pointer[php.BootError]
	survey
}

// New makes an Upkeep; Run starts it.
func New(config Config) *Upkeep {
	u := &Upkeep{config: config, asked: make(chan struct{}, 1), renewalAsked: make(chan struct{}, 1), markers: newMarkers(config)}
	u.cronWish.Store(&cronWish{})
	u.serving, u.said = config.Serving, map[string]string{}
	return u
}

// Doubt asks for a round now.
func (u *Upkeep) Doubt() { pace.Wake(u.asked) }

// CodeChanged is Doubt for a deploy, or a change of plugins.
func (u *Upkeep) CodeChanged() {
	u.siteHasChanged.Store(true)
	u.cache.Doubt()
	u.Doubt()
}

// Run makes rounds until the background work is stopped, and then lets the site's own runners in.
// It fails only for a pool that ends by itself, which would otherwise wait for good for its first round.
// untilExit ends when the pool has no worker left.
func (u *Upkeep) Run(untilExit context.Context) error {
	ctx := u.config.Background.UntilStop
	var beside sync.WaitGroup
	defer beside.Wait()
	besideRounds, stop := context.WithCancel(ctx)
	defer stop()
	beside.Go(func() { u.KeepMarkers(besideRounds) })
	beside.Go(func() { u.keepCronLock(besideRounds) })
	for ctx.Err() == nil {
		began, rest := time.Now(), min(u.config.Every, longestRest)
		_, err := u.Round(ctx)
		if ctx.Err() != nil {
			break
		}
		if err != nil && !u.config.Lasts && !u.hasPlanned {
			return err
		}
		if !u.config.Lasts && u.cacheRefusal != nil && len(u.serving) == 0 {
			return CacheError(u.cacheRefusal)
		}
		u.NoteFailure(err)
		bootError, _ := errors.AsType[*php.BootError](err)
		u.bootError.Store(bootError)
		if bootError != nil {
			u.LetRunnersIn() // the web server may still load the site
		}
		if php.IsBootError(err) || !u.hasPlanned {
			rest = min(rest, afterFailure)
		}
		if u.cacheRefusal != nil {
			rest = min(rest, time.Since(began)+u.cache.retryAfter)
		}
		wasAsked := restUnlessAsked(ctx, time.Until(began.Add(rest)), shortestRest, u.asked)
		for rest == longestRest && !wasAsked && ctx.Err() == nil && u.eventDoesCleanUp() && time.Since(began) < longestRestBesideEvent {
			wasAsked = restUnlessAsked(ctx, rest, 0, u.asked)
		}
	}
	beside.Wait()
	// Under a pause the lock is left to lapse, so that a restart does not let the site's own runner in.
	if u.mayHoldCronLock.Load() && !u.config.Lines.HasPause(names.Cron) {
		u.awaitLastEvent(untilExit)
		FreeCronLocks(u.config.Background, u.config.DB, u.config.Log, u.config.Lines.Pool(), u.config.DB.WordPress.Blog)
	}
	return nil
}

// BootError is why the last round of Run could not load the site, or nil.
func (u *Upkeep) BootError() error {
	if err := u.bootError.Load(); err != nil {
		return err
	}
	return nil
}

// eventDoesCleanUp reports whether Action Scheduler's own event has run as usual, which spares the site a second boot each minute.
func (u *Upkeep) eventDoesCleanUp() bool {
	return time.Since(u.config.Lines.CleanedAt()) < longestRest*3/2
}

// KeepMarkers holds those that the last round has asked for until ctx ends. Run does that by itself.
func (u *Upkeep) KeepMarkers(ctx context.Context) {
	if u.config.Lasts {
		u.markers.keep(ctx)
	}
}

// LetRunnersIn has no marker held, and WP-Cron's lock lapse, until the next round. A source that has a pause keeps them.
func (u *Upkeep) LetRunnersIn() {
	u.markers.withdraw()
	if !u.config.Lines.HasPause(names.Cron) {
		u.cronWish.Store(&cronWish{})
	}
}

// NoteFailure logs the error of a round, if that is news. It takes nil too.
func (u *Upkeep) NoteFailure(err error) {
	u.sayOnce(php.LogLevel(err, slog.LevelWarn), "the upkeep of actions and events failed and will be tried again", textOf(err))
}

// Readmit has the next round check Queuety anew, if the site has it. It is for the caller of Round.
func (u *Upkeep) Readmit() { u.mustReadmit = true }

// restUnlessAsked rests for shortest in any case.
func restUnlessAsked(ctx context.Context, length, shortest time.Duration, asked <-chan struct{}) (wasAsked bool) {
	over := time.After(length)
	pace.Sleep(ctx, min(length, shortest))
	select {
	case <-ctx.Done():
	case <-asked:
		return true
	case <-over:
	}
	return false
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return jobs.CleanText(err.Error(), jobs.MaxErrorText)
}

// Round boots the site anew, since only then does it show what it has now. That is nil if it has not loaded.
// Run makes one after another. A network makes them itself, and only for a site that has work.
func (u *Upkeep) Round(untilStop context.Context) (*wordpress.Findings, error) {
	end, allowed := u.config.Background.Begin()
	if !allowed {
		return nil, context.Canceled
	}
	defer end()
	ctx, interrupt := context.WithCancelCause(u.config.Background.UntilAbort)
	defer interrupt(nil)
	loan := u.config.Background.LendPHP(wordpress.Adapter, interrupt)
	defer loan.GiveBack()
	ask := func(request wordpress.Request) (*wordpress.Reply, error) {
		process, err := loan.Process(untilStop)
		if err != nil || untilStop.Err() != nil {
			return nil, errors.Join(err, untilStop.Err())
		}
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		return wordpress.Ask(ctx, process, request)
	}

	if u.siteHasChanged.Swap(false) {
		u.hiddenInRun, u.hasSeenRun = "", false
	}
	process, err := loan.Process(untilStop)
	if err != nil {
		return nil, err
	}
	site, err := wordpress.FindingsOf(process)
	if err != nil {
		return nil, err
	}
	u.follow(untilStop, site)
	lockErr := u.tendCronLock(untilStop, site, ask)
	return site, errors.Join(lockErr, u.planAndClean(untilStop, site, ask))
}

// planAndClean starts no action by key before a run of the queue has shown that no plugin filters its claims.
func (u *Upkeep) planAndClean(ctx context.Context, site *wordpress.Findings, ask func(wordpress.Request) (*wordpress.Reply, error)) error {
	plan, err := u.plan(ctx, site)
	if err != nil {
		return err
	}
	if plan.Actions != lines.ByKey {
		u.publish(ctx, plan, site)
		return nil
	}
	if !u.hasSeenRun {
		partial := plan
		partial.Actions, partial.IsPartial = lines.NotRun, true
		u.config.Lines.SetPlan(partial)
	}
	reply, cleanErr := ask(wordpress.Request{Op: wordpress.OpClean})
	u.hasSeenRun = true
	if reply != nil && reply.Blind != "" {
		u.hiddenInRun, plan = reply.Blind, u.sweepActions(plan, reply.Blind)
	}
	u.publish(ctx, plan, site)
	if cleanErr != nil {
		return cleanErr
	}
	_, err = ask(wordpress.Request{Op: wordpress.OpPurge})
	return err
}

func (u *Upkeep) publish(ctx context.Context, plan lines.Plan, site *wordpress.Findings) {
	if u.config.Lasts {
		u.markers.want(ctx, u.markersFor(plan, site))
	}
	u.config.Lines.SetPlan(plan)
	u.hasPlanned = true
}
