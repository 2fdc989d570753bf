package child

import (
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/store"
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
}

// awaitOffer returns the next offer that has a job, or nil when the child should leave. It sends the
// database nothing but one statement, which keeps the server from dropping the quiet connection.
func (c *child) awaitOffer() *wire.Offer {
	var phpExited <-chan struct{}
	if c.hasSite() {
		process := c.runners.PHP.Current()
		if process == nil {
			return c.leaveForLostPHP()
		}
		phpExited = process.Exited()
	}
	c.parent.reader.listenNow()
	rest := time.NewTimer(c.holder.Lease.NetworkTimeout() / 2)
	defer rest.Stop()
	for {
		select {
		case <-c.parent.stopping.Done():
			return nil
		case <-phpExited:
			return c.leaveForLostPHP()
		case <-rest.C:
			_ = c.holder.Session.Rest() // the next offer connects again
		case offer := <-c.parent.offers:
			if len(offer.IDs) > 0 {
				return c.checkPHPFor(offer)
			}
		}
	}
}

// checkPHPFor returns the offer, unless PHP has lost a connection while it was idle.
func (c *child) checkPHPFor(offer *wire.Offer) *wire.Offer {
	if !c.hasSite() {
		return offer
	}
	c.runners.PHP.Ping()
	if c.runners.PHP.Current() == nil {
		return c.leaveForLostPHP()
	}
	return offer
}

// leaveForLostPHP has the parent start a new child, which is how a PHP process is replaced.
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
		last, err = c.run(job, claimedAt)
		if err != nil {
			return err
		}
		last.began = began
		c.parent.send(wire.Up{Done: &wire.Done{Memory: c.runners.Memory()}})
		offer = c.parent.answerToDone()
	}
}

// advance settles the last job, if there is one, and claims from the offer. It tells the parent what came of both.
func (c *child) advance(last *unsettled, offer *wire.Offer) (job *jobs.Job, claimedAt time.Time, err error) {
	if offer.LogContext != "" {
		c.logContext = offer.LogContext
	}
	if len(offer.IDs) > 0 {
		c.ceiling = offer.Ceiling
	}
	step := store.Step{Offer: offer.IDs, LogContext: c.logContext, Budgets: c.config.Budgets, Inspect: c.inspect}
	if last != nil {
		step.Result = &last.result
	}
	done, err := c.commit(step)
	if err != nil {
		if last != nil {
			c.abandonUnwritten(last)
		}
		return nil, claimedAt, fmt.Errorf("leaving with a claim in doubt or a result unwritten: %w", err)
	}
	c.holder.LogUnlogged(done.Committed)

	report := &wire.Report{}
	if last != nil {
		report.Finished = last.account(done.Recorded)
	}
	if last != nil && last.wait > 0 {
		c.parent.send(wire.Up{Report: &wire.Report{Deferred: &jobs.Deferral{Job: last.job.Candidate, Reason: jobs.RateLimited, Wait: last.wait}}})
	}
	if done.Deferred != nil && done.Deferred.Reason == jobs.Undescribed {
		c.parent.send(wire.Up{Report: report})
		return c.describeAndClaim(done.Deferred.Job)
	}
	report.Answered, report.Deferred = len(offer.IDs) > 0, done.Deferred
	if done.Claimed != nil {
		report.Claimed = &done.Claimed.Candidate
	} else {
		report.Declined = done.declined
	}
	c.parent.send(wire.Up{Report: report})
	return done.Claimed, done.began, nil
}

// inspect is called with the offered row locked. It returns the job's rate limit, or a reason to leave it.
func (c *child) inspect(job *jobs.Job) (jobs.Rate, jobs.Reason) {
	if job.NeedsSite() && !c.hasSite() {
		return jobs.Rate{}, jobs.SiteRequired
	}
	_, runner := c.runners.Resolve(job.Handler)
	class, known := runner.Class(job.Handler)
	if !known {
		return jobs.Rate{}, jobs.Undescribed
	}
	return c.holder.Policy.For(job, class.Overrides).Rate, ""
}

// describeAndClaim loads a handler's class, now that no row is locked, and tries its job again.
func (c *child) describeAndClaim(job jobs.Candidate) (*jobs.Job, time.Time, error) {
	_, runner := c.runners.Resolve(job.Handler)
	runner.Describe(job.Handler)
	return c.advance(nil, &wire.Offer{IDs: []uint64{job.ID}, Ceiling: c.ceiling})
}

// abandonUnwritten leaves the result for the parent to write. One that hands the claim over, the parent works out anew.
func (c *child) abandonUnwritten(last *unsettled) {
	end := &wire.End{JobID: last.job.ID, Unwritten: true}
	if last.result.HandOver == 0 {
		end.Result = &last.result
	}
	c.parent.send(wire.Up{Abandon: end})
}

func (u *unsettled) account(recorded bool) *jobs.Finished {
	finished := u.result.Account(u.job, recorded)
	finished.Working, finished.Waiting = u.working, max(time.Since(u.began)-u.working, 0)
	return &finished
}
