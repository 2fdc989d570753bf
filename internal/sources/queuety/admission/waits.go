package admission

import (
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// waits is what children have found on claiming: that a limit is reached, which the gate did not know.
type waits struct {
	standing map[waitKey]wait
	// unattributed are deferrals by a rate limit, of which it is yet to be read whose limit it was.
	unattributed map[waitKey]wait
	sweepWaitsAt int

	// watches is by handler.
	watches        map[string]*watch
	sweepWatchesAt int
	lastGivenUpAt  time.Time
}

// wait is a child's deferral of a job, which holds the jobs like it for a while.
type wait struct {
	job   uint64
	until time.Time
	// oneAtATimeUntil is for how long after that they are offered singly, since the limit is likely to be met again.
	oneAtATimeUntil time.Time
}

func (w wait) over(now time.Time) bool { return now.After(w.until) && now.After(w.oneAtATimeUntil) }

// waitKey names the jobs that a wait holds. A job has few keys, so the number of waits costs it nothing.
type waitKey struct {
	reason jobs.Reason
	name   string // folded, but for a reason that IsOfHandler
	// ownRate narrows a rate limit's wait to the jobs whose payloads set a limit.
	ownRate bool
}

func keyFor(reason jobs.Reason, c *jobs.Candidate) waitKey {
	key := waitKey{reason: reason}
	switch reason {
	case jobs.GroupFull, jobs.GroupBudget:
		key.name = jobs.Fold(c.Group)
	case jobs.QueueBudget:
		key.name = jobs.Fold(c.Queue)
	case jobs.SiteRequired:
	case jobs.HandlerDown, jobs.HandlerUnknown:
		key.name = c.Handler
	default:
		key.name = jobs.Fold(c.Handler)
	}
	return key
}

// keyBuffer has room for all the keys of one job, so that finding them allocates nothing.
type keyBuffer [8]waitKey

// keysOf returns the keys of the waits that would hold the job.
func (g *Gate) keysOf(buffer *keyBuffer, c *jobs.Candidate, rate jobtable.RateOrigin) []waitKey {
	ofHandler := keyFor(jobs.RateLimited, c)
	keys := buffer[:0]
	keys = append(keys, ofHandler, keyFor(jobs.HandlerDown, c), keyFor(jobs.HandlerUnknown, c))
	if rate != jobtable.RateOfHandler {
		keys = append(keys, waitKey{reason: jobs.RateLimited, name: ofHandler.name, ownRate: true})
	}
	queueBudget, groupBudget := g.config.Budgets.Of(c)
	if c.HasGroupLimit() {
		keys = append(keys, keyFor(jobs.GroupFull, c))
	}
	if groupBudget > 0 {
		keys = append(keys, keyFor(jobs.GroupBudget, c))
	}
	if queueBudget > 0 {
		keys = append(keys, keyFor(jobs.QueueBudget, c))
	}
	if c.NeedsSite() {
		keys = append(keys, keyFor(jobs.SiteRequired, c))
	}
	return keys
}

// Deferred records a child's deferral, which stands for at least pause. One by a rate limit stays unattributed until Attribute.
func (g *Gate) Deferred(now time.Time, d *jobs.Deferral, pause time.Duration) {
	sweep(g.standing, &g.sweepWaitsAt, func(_ waitKey, w wait) bool { return w.over(now) })
	key := keyFor(d.Reason, &d.Job)
	if d.Reason == jobs.RateLimited {
		until := now.Add(d.Wait)
		g.unattributed[key] = wait{job: d.Job.ID, until: until, oneAtATimeUntil: until.Add(time.Minute)}
		return
	}
	lasts := d.Wait
	if d.Reason == jobs.HandlerUnknown {
		lasts = g.noteUnknown(now, &d.Job)
	}
	w := wait{job: d.Job.ID, until: now.Add(max(lasts, pause))}
	if d.Reason.IsOfHandler() && lasts > 0 {
		w.oneAtATimeUntil = w.until.Add(time.Second)
	}
	g.standing[key] = w
}

// Unattributed lists the jobs that a rate limit has deferred, where it is not known whose limit it was.
func (g *Gate) Unattributed() (ids []uint64) {
	for _, w := range g.unattributed {
		ids = append(ids, w.job)
	}
	return ids
}

// Attribute has each of those deferrals hold the jobs that its limit is set for.
func (g *Gate) Attribute(origins map[uint64]jobtable.RateOrigin) {
	for key, w := range g.unattributed {
		if origin := origins[w.job]; origin != jobtable.RateUnread {
			delete(g.unattributed, key)
			key.ownRate = origin == jobtable.RateOfPayload
			g.standing[key] = w
		}
	}
}

// checkWaits holds the jobs like one that a child has deferred.
func (p *Plan) checkWaits(c *jobs.Candidate, rate jobtable.RateOrigin) Decision {
	g := p.gate
	if len(g.unattributed) == 0 && len(g.standing) == 0 {
		return Decision{Verdict: Start}
	}
	if _, pending := g.unattributed[keyFor(jobs.RateLimited, c)]; pending {
		return Decision{Verdict: AwaitRateOrigin}
	}
	for _, key := range g.keysOf(&keyBuffer{}, c, rate) {
		w, found := g.standing[key]
		switch {
		case !found:
		case w.over(p.now):
			p.waitsOver = append(p.waitsOver, key)
		case key.ownRate && rate == jobtable.RateUnread:
			return Decision{Verdict: AwaitRateOrigin}
		case p.now.Before(w.until) || p.isBeingTried(key) || (p.OnlyExplains && key.reason.IsOfHandler()):
			decision := hold(key.reason, c)
			decision.Filter.OwnRate, decision.Lasts = key.ownRate, max(w.until.Sub(p.now), 0)
			return decision
		default:
			p.markTried(key)
		}
	}
	return Decision{Verdict: Start}
}

func (p *Plan) markTried(key waitKey) {
	if p.tried == nil {
		p.tried = map[waitKey]bool{}
	}
	p.tried[key] = true
}

// isBeingTried reports whether this plan, or an offer that is unanswered, already has one of the jobs that the wait holds.
func (p *Plan) isBeingTried(key waitKey) bool {
	if p.tried[key] {
		return true
	}
	for t := range p.gate.tickets {
		if !t.claimed && slices.Contains(p.gate.keysOf(&keyBuffer{}, &t.Job, t.rate), key) {
			return true
		}
	}
	return false
}
