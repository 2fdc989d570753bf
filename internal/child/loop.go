package child

import (
	"cmp"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// unsettled is a job whose handler has returned and whose result is not yet written.
type unsettled struct {
	job    *jobs.Job
	result jobs.Result
	// began is from when the time is this job's, and working how much of it was inside the handler.
	began   time.Time
	working time.Duration
	// wait is set if a rate limit turned the job away after it had been claimed.
	wait time.Duration

	// The rest is for a job of a bundle: how many have run before it, and how long it has kept the next waiting.
	earlier int
	turn    time.Duration
	// bundle is set if its other jobs are to be settled with this one.
	bundle *bundle
}

func (u *unsettled) resultOrNil() *jobs.Result {
	if u == nil {
		return nil
	}
	return &u.result
}

// awaitOffer returns the next offer that has a job, or nil when the child should leave. It sends the
// database nothing but one statement, which keeps the server from dropping the quiet connection.
func (c *child) awaitOffer() *wire.Offer {
	c.parent.reader.listenNow()
	rest := time.NewTimer(c.holder.Lease.NetworkTimeout() / 2)
	defer rest.Stop()
	for {
		phpIsDue := c.tendIdlePHP()
		if c.parent.stopped() {
			return nil
		}
		var phpExited <-chan struct{}
		if c.hasSite() {
			if process := c.runners.PHP.Current(); process != nil {
				phpExited = process.Exited()
			} else if !c.servesNetwork() && (c.hasLostSite || !c.renewsPHP()) {
				return c.leaveForLostPHP()
			}
		}
		select {
		case <-c.parent.stopping.Done():
			return nil
		case <-phpExited:
		case <-phpIsDue:
		case <-c.parent.siteChanged:
			c.runners.PHP.Outdate()
			c.mustTrySite = !c.servesNetwork()
		case <-rest.C:
			_ = c.sessionInUse().Rest() // the next offer connects again
		case offer := <-c.parent.offers:
			if len(offer.IDs) > 0 {
				c.takeTerms(offer)
				return offer
			}
		}
	}
}

// takeTerms keeps what an offer says for the jobs after it too.
func (c *child) takeTerms(offer *wire.Offer) {
	if offer.LogContext != "" {
		c.logContext = offer.LogContext
	}
	if len(offer.IDs) == 0 {
		return
	}
	c.ceiling, c.bootPatience, c.offeredSite = offer.Ceiling, offer.BootPatience, cmp.Or(offer.Site, c.offeredSite)
	if c.hasSite() {
		c.runners.PHP.Frugal = offer.Frugal
	}
}

// leaveForLostPHP has the parent start a new child, and try again for as long as the site does not load.
func (c *child) leaveForLostPHP() *wire.Offer {
	c.parent.send(wire.Up{Leaving: wire.LostPHP})
	return nil
}

// work runs jobs for as long as each is followed at once by another.
func (c *child) work(offer *wire.Offer) error {
	var last *unsettled
	for {
		began := time.Now()
		job, claimedAt, err := c.advance(last, offer)
		if job == nil {
			return err
		}
		if last != nil {
			began = time.Now() // the shared commit has been charged to the job that it settled
		}
		job.Site = c.site.Name()
		switch {
		case job.Source.HasHookJobs():
			last, err = c.runHook(job, claimedAt)
		case c.bundle != nil:
			last, err = c.runBundle(claimedAt)
		default:
			last, err = c.runQueuety(job, claimedAt)
		}
		if err != nil {
			return err
		}
		last.began = cmp.Or(last.began, began)
		c.afterJob()
		keepsTurn := job.Source == jobs.Actions && last.result.Outcome == jobs.Unstarted
		c.parent.send(wire.Up{Done: &wire.Done{
			Memory: c.runners.Memory(), KeepsTurn: keepsTurn, Failed: last.result.Outcome.Failed(), Earlier: last.earlier, Connection: c.connectionForHooks(),
		}})
		offer = c.parent.answerToDone()
		last.result.AddOutput(func() string { return offer.Printed })
		c.takeTerms(offer)
	}
}

// account takes all the time that is this job's.
func (u *unsettled) account(recorded bool, spent time.Duration) *jobs.Finished {
	finished := u.result.Account(u.job, recorded)
	finished.Working, finished.Waiting, finished.Turn = u.working, max(spent-u.working, 0), u.turn
	return &finished
}
