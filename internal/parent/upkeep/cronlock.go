package upkeep

import (
	"context"
	"log/slog"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/handlers/hooks"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/background"
	"github.com/queuety-pool/queuety-pool/internal/sources/cron"
)

// tendCronLock holds the lock while the pool can run the events. An unfit pool may soon be fit again, so that one only lets it lapse.
func (u *Upkeep) tendCronLock(ctx context.Context, site *hooks.Findings, ask func(hooks.Request) (*hooks.Reply, error)) error {
	if !u.config.Lasts {
		return nil
	}
	canRunEvents, err := u.canRunEvents(ctx, site)
	switch {
	case err != nil:
		return nil // the lines report a database that fails
	case canRunEvents && u.config.IsFit(ctx):
		u.mayHoldCronLock = true
		_, err = ask(hooks.Request{Op: hooks.OpHoldCron, Pool: u.config.Lines.Pool()})
	case !canRunEvents && u.mayHoldCronLock:
		_, err = ask(freeRequest(u.config.Lines.Pool(), u.config.DB.WordPress.Blog))
		u.mayHoldCronLock = err != nil
	}
	return err
}

// canRunEvents reads the option itself, since the first round comes before the lines have.
func (u *Upkeep) canRunEvents(ctx context.Context, site *hooks.Findings) (bool, error) {
	if !u.serving.Has(jobs.Cron) || !u.config.Lines.CanRead(jobs.Cron) {
		return false, nil
	}
	if site.Cron.Blind != "" {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	option, err := cron.Read(ctx, u.config.DB)
	return !option.IsUnreadable(), err
}

// awaitLastEvent keeps the site's own runner from starting an event's hook again while a stopping pool still runs it.
// The event's worker renews the lock meanwhile.
func (u *Upkeep) awaitLastEvent(untilExit context.Context) {
	for u.config.Lines.IsRunning(jobs.Cron) && untilExit.Err() == nil {
		select {
		case <-untilExit.Done():
		case <-time.After(shortestRest):
		}
	}
}

func freeRequest(pool uint64, sites ...uint64) hooks.Request {
	return hooks.Request{Op: hooks.OpFreeCron, Pool: pool, Sites: sites}
}

// FreeCronLocks is for a pool that stops. One process frees the lock on each of the sites, unless another pool holds it too.
func FreeCronLocks(work *background.Work, log *slog.Logger, pool uint64, sites ...uint64) {
	if len(sites) == 0 || work.UntilAbort.Err() != nil {
		return
	}
	if err := askAfterStop(work, freeRequest(pool, sites...)); err != nil {
		log.Warn("WP-Cron's lock could not be freed, and lapses within a minute", "error", textOf(err))
	}
}

// askAfterStop boots a process for one request, when no round may begin any more.
func askAfterStop(work *background.Work, request hooks.Request) error {
	timed, cancel := context.WithTimeout(work.UntilAbort, stepTimeout)
	defer cancel()
	ctx, interrupt := context.WithCancelCause(timed)
	defer interrupt(nil)
	loan := work.LendPHP(hooks.LockAdapter, interrupt)
	defer loan.GiveBack()
	process, err := loan.Process(ctx)
	if err != nil {
		return err
	}
	defer process.Kill()
	_, err = hooks.Ask(ctx, process, request)
	return err
}
