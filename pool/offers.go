package pool

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// logContextLife is how long the reading in log rows is used before a new one is taken.
const logContextLife = 100 * time.Millisecond

// offerJobs gives idle children work.
func (p *Pool) offerJobs(now time.Time) {
	for slices.ContainsFunc(p.children, (*child).free) {
		offer := p.takeJob(now, nil)
		if offer == nil {
			return
		}
		c := p.freeChildFor(now, offer)
		if p.leavesToOtherChild(now, c, offer) {
			return
		}
		p.offerTo(now, c, offer)
	}
}

// siteStaysLoaded is about how long a child of a network has PHP for the site of its last job.
const siteStaysLoaded = 2 * time.Second

// freeChildFor prefers the child that has stored the job, then one whose PHP is booted for the offer, and then one whose PHP is of no use to another site.
// The oldest come first, so that the youngest can go idle and leave.
func (p *Pool) freeChildFor(now time.Time, offer *source.Offer) *child {
	for _, suits := range []func(*child) bool{
		func(c *child) bool { return offer.StoredBy != 0 && c.connection == offer.StoredBy },
		func(c *child) bool { return c.site() == offer.Site.Name() && c.boot == offer.Boot },
		func(c *child) bool { return offer.Site != nil && now.Sub(c.heardAt) > siteStaysLoaded },
		func(*child) bool { return true },
	} {
		if i := slices.IndexFunc(p.children, func(c *child) bool { return c.free() && !c.lacks(offer.Handler) && suits(c) }); i >= 0 {
			return p.children[i]
		}
	}
	return p.children[slices.IndexFunc(p.children, (*child).free)]
}

// takeJob is nil if no job can start. after is the offer whose job the child has just run, if any.
func (p *Pool) takeJob(now time.Time, after *source.Offer) *source.Offer {
	atMaximum := p.count((*child).takesPlace) >= p.mostAtOnce()
	if atMaximum || p.hasHadItsOneJob() {
		return nil
	}
	return p.config.Backlog.Take(now, after)
}

// offerTo offers a job. A child that is too full for it is retired instead.
func (p *Pool) offerTo(now time.Time, c *child, offer *source.Offer) {
	// While replacements fail to start, a full child is better than none.
	if p.memory.tooFull(c, offer.Estimate) && !p.restarts.failing() {
		p.config.Backlog.Resolve(now, offer, source.Withdrawn{})
		p.config.Observer.Deferred(jobs.WorkerFull)
		c.retire(now, reasonMaxMemory)
		return
	}

	followers := p.followersFor(now, c, offer)
	message := &wire.Offer{
		Source: offer.Source, IDs: offer.IDs, Followers: followers, Ceiling: p.memory.ceiling(c), BootPatience: offer.BootPatience,
	}
	if offer.Terms != nil {
		message.Terms, _ = json.Marshal(offer.Terms) // they are plain data
	}
	if p.config.Start.Site != nil {
		message.Handler, message.Frugal = offer.Handler, offer.Frugal || !p.hasRoomToBootAhead(now)
	}
	if c.lastSite != offer.Site {
		c.lastSite, message.Site = offer.Site, offer.Site
	}
	logContext := p.currentLogContext(now)
	if c.logContext != logContext {
		c.logContext, message.LogContext = logContext, logContext
	}
	c.move(gotOffer)
	c.offer, c.offeredAt, c.heardAt, c.boot = offer, now, now, offer.Boot
	c.process.send(wire.Down{Offer: message})
	p.sampler.noteChange()
}

// hasRoomToBootAhead reports whether every child could have a second PHP process. That is never set aside, since it only saves time.
func (p *Pool) hasRoomToBootAhead(now time.Time) bool {
	most := p.config.Size.Max
	// A second process takes two connections, where a child with its first takes three.
	withinLimits := p.size.room > 5*most/3
	return withinLimits && p.memory.hasRoomFor(now, most)
}

func (p *Pool) currentLogContext(now time.Time) string {
	if now.Sub(p.logContextAt) > logContextLife {
		p.logContext, p.logContextAt = p.config.LogContext(new(p.status(now))), now
	}
	return p.logContext
}

// onDone answers at once, since the child holds its result back for the commit that claims the next job.
func (p *Pool) onDone(now time.Time, c *child, done *wire.Done) {
	c.move(returnedJob)
	c.memory, c.heardAt, c.connection = done.Memory, now, done.Connection
	c.jobsRun += done.Earlier + 1
	if !done.KeepsTurn {
		p.config.Backlog.Resolve(now, c.job.offer, source.Returned{Connection: done.Connection})
	}
	p.checkWear(now, c)
	if p.size.shortOf != "" && p.surplus() > 0 {
		c.retire(now, reasonShortage) // under a backlog it would never go idle
	}
	if !c.retiring() && !c.renewing {
		if offer := p.takeJob(now, c.job.offer); offer != nil && !p.leavesToOtherChild(now, c, offer) {
			p.offerTo(now, c, offer)
		}
	}
	if c.state == settling {
		c.process.send(wire.Down{Offer: &wire.Offer{}}) // it is to settle alone
	}
}

// onReport takes in what one commit did: for the job that the child held, for its offer, or for both.
func (p *Pool) onReport(now time.Time, c *child, report *wire.Report) {
	c.heardAt, p.lastActivity = now, now
	if report.TurnedAway != nil && c.job != nil {
		p.config.Backlog.Resolve(now, c.job.offer, source.Deferred{Deferral: report.TurnedAway})
	}
	if len(report.Members) > 0 {
		p.onMembersSettled(now, c, report.Members)
	}
	if report.Finished != nil && c.can(settledJob) {
		p.config.Backlog.Resolve(now, c.job.offer, source.Settled{})
		c.move(settledJob)
		report.Finished.Cancelled = c.job.wasCancelled()
		c.job, p.restarts.crashes = nil, 0
		// A child that has its next job is in no hurry for what this one has unblocked.
		p.account(now, report.Finished, !report.Answer.Claims())
	}
	if report.Answer != nil && c.state == claiming {
		p.onAnswer(now, c, report.Answer)
	}
	c.stopIfRetired(now)
}

func (p *Pool) onAnswer(now time.Time, c *child, answer *wire.Answer) {
	offer := c.offer
	c.offer = nil
	if offer.Bundler != nil {
		offer.Bundler.SortFollowers(now, answer.Bundled, answer.Gone)
	}
	p.config.Backlog.Resolve(now, offer, eventOf(answer))
	if answer.Verdict != wire.Declined {
		p.claims.noteSuccess()
	}
	if !answer.Claims() {
		c.move(claimedNone)
		return
	}
	c.move(claimedJob)
	c.job = &currentJob{Candidate: *answer.Job, offer: offer, startedAt: now, sizeBefore: p.memory.sizeOf(c)}
	c.job.hasBundle, c.job.isUnknown = len(answer.Bundled) > 0, len(answer.Bundled) > 0
	c.hasUpdated = c.hasUpdated || offer.InstallsUpdates
	p.claimedAny = true
	if p.drain.aborted() {
		c.endJob(nil)
	}
}

func eventOf(answer *wire.Answer) source.Event {
	switch answer.Verdict {
	case wire.Claimed:
		return source.Claimed{Job: *answer.Job, Boot: answer.Boot}
	case wire.Deferred:
		return source.Deferred{Deferral: answer.Deferral}
	case wire.Declined:
		return source.Declined{}
	default:
		return source.Gone{}
	}
}

func (p *Pool) account(now time.Time, finished *jobs.Finished, hurry bool) {
	p.config.Backlog.Follow(now, finished, hurry)
	p.config.Observer.Finished(*finished)
}
