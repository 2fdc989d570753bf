package child

import (
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// This file takes a child from one job to the next: it settles the last, and claims from the offer.

// advance settles the last job, if there is one, and claims from the offer. It tells the parent what came of both.
func (c *child) advance(last *source.Ran, offer *wire.Offer) (commit, error) {
	if last != nil && c.mayShareCommit(last, offer) {
		return c.commitAndReport(last, offer)
	}
	if last != nil {
		if _, err := c.commitAndReport(last, &wire.Offer{}); err != nil {
			return commit{}, err
		}
	}
	if isReady := c.prepareFor(offer); !isReady {
		c.parent.send(wire.Up{Report: &wire.Report{Answer: &wire.Answer{Verdict: wire.Declined}}})
		return commit{}, nil
	}
	return c.commitAndReport(nil, offer)
}

func (c *child) mayShareCommit(last *source.Ran, offer *wire.Offer) bool {
	switch {
	case len(offer.IDs) == 0:
		return true
	case c.mustMove(), c.workOf[offer.Source] != c.work:
		return false
	}
	return c.work.MayFollow(last, offer)
}

// prepareFor turns to the offer's site and source, and reports whether to try a claim.
func (c *child) prepareFor(offer *wire.Offer) bool {
	next := c.workOf[offer.Source]
	if next == nil {
		return false
	}
	if c.mustMove() {
		c.moveToOfferedSite()
	}
	if c.servesNetwork() {
		c.hasLostSite = false // each offer is a new try
	}
	defer c.restIfQuietSince(time.Now())
	c.turnTo(next)
	if next.php == nil {
		c.endPHPBefore(offer)
		return next.Prepare(offer)
	}
	isReady := next.Prepare(offer)
	c.phpLock = c.phpWork.php.LockName()
	return isReady && c.work == next // a boot may have turned the child to another source
}

// commitAndReport makes one commit of the work in use.
func (c *child) commitAndReport(last *source.Ran, offer *wire.Offer) (commit, error) {
	var step source.Step
	if last != nil {
		step.Result = &last.Result
	}
	if len(offer.IDs) > 0 {
		step.Offer = offer
	}
	done, err := c.commit(step)
	if err != nil {
		return commit{}, c.LeaveUnwritten(last, err)
	}
	c.LogUnlogged(done.Unlogged)

	report := &wire.Report{Members: done.Members}
	if last != nil {
		report.Finished = last.Account(done.Recorded, time.Since(last.Began))
	}
	if last != nil && last.Wait > 0 {
		c.parent.send(wire.Up{Report: &wire.Report{TurnedAway: &jobs.Deferral{Job: last.Job.Candidate, Reason: jobs.RateLimited, Wait: last.Wait}}})
	}
	if deferred := done.Deferred; deferred != nil && deferred.Reason == jobs.Undescribed {
		// The job is prepared for now that no row is locked and no claim is held, and is tried again.
		c.parent.send(wire.Up{Report: report})
		return c.advance(nil, &wire.Offer{Source: offer.Source, IDs: []uint64{deferred.Job.ID}, Handler: deferred.Job.Handler, Terms: offer.Terms})
	}
	if step.Offer != nil {
		report.Answer = done.answer()
	}
	c.parent.send(wire.Up{Report: report})
	return done, nil
}

// LeaveUnwritten leaves the result, if there is one, for the parent to write. One that hands the claim over, the parent works out anew.
func (c *child) LeaveUnwritten(last *source.Ran, why error) error {
	if last != nil {
		end := &wire.End{Source: last.Job.Source, JobID: last.Job.ID, Unwritten: true}
		if last.Result.HandOver == 0 {
			end.Result = &last.Result
		}
		c.parent.send(wire.Up{Abandon: end})
	}
	return fmt.Errorf("leaving with a claim in doubt or a result unwritten: %w", why)
}
