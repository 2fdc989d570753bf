package admission

import (
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// wait is a refusal by a child, which stands for a while.
type wait struct {
	job   uint64
	until time.Time
	// wary is until when jobs go through one at a time, since the limit is likely to be met again.
	wary time.Time
}

func (w wait) over(now time.Time) bool { return now.After(w.until) && now.After(w.wary) }

// waitKey names the jobs that a wait holds. A job has few keys, so the number of waits costs it nothing.
type waitKey struct {
	reason jobs.Reason
	name   string // folded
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
	default:
		key.name = jobs.Fold(c.Handler)
	}
	return key
}

// keysOf appends the keys of the waits that would hold the job.
func (g *Gate) keysOf(keys []waitKey, c *jobs.Candidate, rate sources.RateOrigin) []waitKey {
	ofHandler := keyFor(jobs.RateLimited, c)
	keys = append(keys, ofHandler)
	if rate != sources.RateOfHandler {
		keys = append(keys, waitKey{reason: jobs.RateLimited, name: ofHandler.name, ownRate: true})
	}
	queueBudget, groupBudget := g.settings.Budgets.Of(c)
	if c.Group != "" && c.GroupLimit > 0 {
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

const mostKeys = 6

// Refused records a child's deferral. One by a rate limit stays unattributed until Attribute.
func (g *Gate) Refused(now time.Time, d *jobs.Deferral, pause time.Duration) {
	sweep(g.waits, &g.sweepWaitsAt, func(_ waitKey, w wait) bool { return w.over(now) })
	key := keyFor(d.Reason, &d.Job)
	if d.Reason == jobs.RateLimited {
		until := now.Add(d.Wait)
		g.unattributed[key] = wait{job: d.Job.ID, until: until, wary: until.Add(time.Minute)}
		return
	}
	g.waits[key] = wait{job: d.Job.ID, until: now.Add(max(d.Wait, pause))}
}

// Unattributed lists the jobs that a rate limit has refused, where it is not known whose limit it was.
func (g *Gate) Unattributed() (ids []uint64) {
	for _, w := range g.unattributed {
		ids = append(ids, w.job)
	}
	return ids
}

// Attribute has each of those refusals hold the jobs that its limit is set for.
func (g *Gate) Attribute(origins map[uint64]sources.RateOrigin) {
	for key, w := range g.unattributed {
		if source := origins[w.job]; source != sources.RateUnread {
			delete(g.unattributed, key)
			key.ownRate = source == sources.RateOfPayload
			g.waits[key] = w
		}
	}
}

// waiting holds the jobs like one that a child has deferred.
func (p *Plan) waiting(c *jobs.Candidate, rate sources.RateOrigin) Hold {
	g := p.gate
	if len(g.unattributed) > 0 {
		if _, pending := g.unattributed[keyFor(jobs.RateLimited, c)]; pending {
			return Hold{AskRate: true}
		}
	}
	if len(g.waits) == 0 {
		return Hold{}
	}
	for _, key := range g.keysOf(make([]waitKey, 0, mostKeys), c, rate) {
		w, found := g.waits[key]
		switch {
		case !found:
		case w.over(p.now):
			delete(g.waits, key)
		case key.ownRate && rate == sources.RateUnread:
			return Hold{AskRate: true}
		case p.now.Before(w.until) || p.tried[key] || p.offered(key):
			filter := filterFor(key.reason, c)
			filter.OwnRate = key.ownRate
			return Hold{Reason: key.reason, Filter: filter, Lasts: max(w.until.Sub(p.now), 0)}
		default:
			p.markTried(key)
		}
	}
	return Hold{}
}

func (p *Plan) markTried(key waitKey) {
	if p.tried == nil {
		p.tried = map[waitKey]bool{}
	}
	p.tried[key] = true
}

// offered reports whether a child is about to try one of the jobs that the wait holds.
func (p *Plan) offered(key waitKey) bool {
	for t := range p.gate.tickets {
		if !t.Claimed && slices.Contains(p.gate.keysOf(make([]waitKey, 0, mostKeys), &t.Candidate, t.rate), key) {
			return true
		}
	}
	return false
}
