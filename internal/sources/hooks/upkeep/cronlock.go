package upkeep

import (
	"context"
	"log/slog"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/background"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/holds"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/wordpress"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

const (
	// keepEvery is less than half of the lock's life, so that one renewal may fail.
	keepEvery = wordpress.CronLockLife / 3
	// betweenRenewals paces those that are asked for.
	betweenRenewals = 20 * time.Millisecond
	// awaitOwnRunnerEvery is how soon the pool follows a wp-cron.php that has the lock, and awaitFitnessEvery a time in which it could not serve.
	awaitOwnRunnerEvery, awaitFitnessEvery = 200 * time.Millisecond, time.Second
)

// cronWish is what the last round has found. The zero value is not to hold the lock.
type cronWish struct{ holdsLock, withBarrier bool }

// tendCronLock holds the lock while the pool can run the events. An unfit pool may soon be fit again, so that one only lets it lapse.
func (u *Upkeep) tendCronLock(ctx context.Context, site *wordpress.Findings, ask func(wordpress.Request) (*wordpress.Reply, error)) error {
	if !u.config.Lasts {
		return nil
	}
	option, canRunEvents, err := u.canRunEvents(ctx, site)
	wish := cronWish{holdsLock: canRunEvents, withBarrier: site.Cron.Blind == ""}
	switch {
	case err != nil:
		return nil // the lines report a database that fails
	case canRunEvents && u.canServeCron(ctx):
		u.mayHoldCronLock.Store(true)
		var reply *wordpress.Reply
		reply, err = ask(wordpress.Request{Op: wordpress.OpHoldCron, Pool: u.config.Lines.Pool(), WithBarrier: option.IsBehind})
		wish.holdsLock = err == nil && reply.Found
	case !canRunEvents && u.mayHoldCronLock.Load():
		u.cronWish.Store(&cronWish{})
		_, err = ask(freeRequest(u.config.Lines.Pool(), u.config.DB.WordPress.Blog))
		u.mayHoldCronLock.Store(err != nil)
	}
	if !u.config.IsInNetwork {
		u.config.Keeper.setLockTimeout(site.Cron.LockTimeoutS)
	}
	if last := u.cronWish.Swap(&wish); *last != wish {
		u.RenewCronLock()
	}
	return err
}

// canServeCron is always so under a pause, which the site's own runner would ignore.
func (u *Upkeep) canServeCron(ctx context.Context) bool {
	return u.config.Lines.HasPause(names.Cron) || (u.config.Lines.CanServe(names.Cron) && u.config.IsFit(ctx))
}

// RenewCronLock has that done now, if the pool is to hold it.
func (u *Upkeep) RenewCronLock() { pace.Wake(u.renewalAsked) }

// keepCronLock renews it between the rounds, until ctx ends.
func (u *Upkeep) keepCronLock(ctx context.Context) {
	var failure error
	for wait := keepEvery; ; {
		restUnlessAsked(ctx, wait, betweenRenewals, u.renewalAsked)
		wish := *u.cronWish.Load()
		switch {
		case ctx.Err() != nil:
			return
		case !wish.holdsLock:
			wait = keepEvery
			continue
		case !u.canServeCron(ctx):
			wait = awaitFitnessEvery
			continue
		}
		u.mayHoldCronLock.Store(true)
		reply, err := u.config.Keeper.ask(ctx, wordpress.Request{Op: wordpress.OpKeepCron, Pool: u.config.Lines.Pool(), WithBarrier: wish.withBarrier})
		wait = keepEvery
		switch {
		case err != nil:
			wait = afterFailure
			if failure != nil && ctx.Err() == nil {
				u.Doubt() // a round holds it too, and reports what is wrong
			}
		case reply.Yielded:
			wait = awaitOwnRunnerEvery
		}
		failure = err
	}
}

// canRunEvents reads the option itself, since the first round comes before the lines have.
func (u *Upkeep) canRunEvents(ctx context.Context, site *wordpress.Findings) (option cron.Option, can bool, err error) {
	if !u.serving.Has(names.Cron) || !u.config.Lines.CanRead(names.Cron) {
		return option, false, nil
	}
	if site.Cron.Blind != "" {
		return option, true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	option, err = cron.Read(ctx, u.config.DB)
	return option, !option.IsUnreadable(), err
}

// awaitLastEvent keeps the site's own runner from starting an event's hook again while a stopping pool still runs it.
// The event's worker renews the lock meanwhile.
func (u *Upkeep) awaitLastEvent(untilExit context.Context) {
	for u.config.Lines.IsRunning(names.Cron) && untilExit.Err() == nil {
		pace.Sleep(untilExit, shortestRest)
	}
}

func freeRequest(pool uint64, sites ...uint64) wordpress.Request {
	return wordpress.Request{Op: wordpress.OpFreeCron, Pool: pool, Sites: sites}
}

// lastRequestsTimeout is how long a pool that stops waits for the requests that may write its barrier back.
const lastRequestsTimeout = 5 * time.Second

// FreeCronLocks is for a pool that stops. It frees the lock on each of the sites, unless another pool holds it too.
func FreeCronLocks(work *background.Work, db *client.DB, log *slog.Logger, pool uint64, sites ...uint64) {
	if len(sites) == 0 || work.UntilAbort.Err() != nil {
		return
	}
	err := askAfterStop(work, freeRequest(pool, sites...))
	ctx, cancel := context.WithTimeout(work.UntilAbort, lastRequestsTimeout)
	defer cancel()
	if err == nil {
		holds.AwaitRequests(ctx, db)
		err = askAfterStop(work, freeRequest(pool, sites...))
	}
	if err != nil {
		log.Warn("WP-Cron's lock could not be freed, and lapses within a minute", "error", textOf(err))
	}
}

// askAfterStop boots a process for one request, when no round may begin any more.
func askAfterStop(work *background.Work, request wordpress.Request) error {
	timed, cancel := context.WithTimeout(work.UntilAbort, stepTimeout)
	defer cancel()
	ctx, interrupt := context.WithCancelCause(timed)
	defer interrupt(nil)
	loan := work.LendPHP(wordpress.LockAdapter, interrupt)
	defer loan.GiveBack()
	process, err := loan.Process(ctx)
	if err != nil {
		return err
	}
	defer process.Kill()
	_, err = wordpress.Ask(ctx, process, request)
	return err
}
