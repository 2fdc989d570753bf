package pool

import (
	"cmp"
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// wear is how far a child has come towards its limits.
type wear struct {
	jobsRun, quota int
	// used is its memory now, fresh what that was before any job, and limit the most that it may be.
	used, fresh, limit int64
	// served is the time since it was ready, and bootTime how long its replacement will take to be.
	served, bootTime time.Duration
}

// spent is the limit that the child has reached, if any.
func (w wear) spent() exitReason {
	switch {
	case w.used >= w.limit:
		return reasonMaxMemory
	case w.jobsRun >= w.quota:
		return reasonMaxJobs
	}
	return ""
}

// nearlySpent is the limit that it is so near to that a replacement should begin to boot, if any.
func (w wear) nearlySpent() exitReason {
	jobsLeft := w.quota - w.jobsRun
	pace := w.served / time.Duration(w.jobsRun)
	// Half a boot is allowed for a slow one. A child is given half its quota, or a slow boot would replace each at once.
	endsWithinABoot := jobsLeft <= w.quota/2 && float64(jobsLeft)*float64(pace) < 1.5*float64(w.bootTime)
	// Growth is too uneven to be extrapolated, so the last eighth of its room is the warning.
	inLastEighth := w.used >= w.limit-(w.limit-w.fresh)/8
	switch {
	case jobsLeft == 1 || endsWithinABoot:
		return reasonMaxJobs
	case inLastEighth:
		return reasonMaxMemory
	}
	return ""
}

// checkWear replaces a child between jobs. Where a site or a handler has to be loaded, it asks for the replacement
// early, so that there is no gap.
func (p *Pool) checkWear(now time.Time, c *child) {
	if c.retiring() {
		return
	}
	w := wear{
		jobsRun: c.jobsRun, quota: c.quota, served: now.Sub(c.readyAt), bootTime: p.restarts.bootTime,
		used: c.memory.Most(), fresh: c.fresh.Memory.Most(), limit: p.config.Memory.MaxPerChild,
	}
	awaitsReplacement := c.replaceFor != ""
	// While its replacement fails to start, a child that still works is worth more than its quota.
	outlivesQuota := w.spent() == reasonMaxJobs && awaitsReplacement && p.restarts.failing()
	replacesEarly := (p.config.Start.Site != nil || p.hasResidents()) && !p.config.OneJob
	// A resident handler may be slow to start, or no longer start at all, so its child leaves first only where there is no room for another.
	mayGetReplacement := !awaitsReplacement || p.oneComesOrGoes(now)
	keepsResidents := replacesEarly && p.hasResidents() && (mayGetReplacement || p.restarts.failing() || p.hasWhatAnotherLacks(c))
	switch {
	case w.spent() != "" && !outlivesQuota && !keepsResidents:
		p.recycle(now, c, w.spent())
	case p.hasBeenReplaced(c):
		p.recycle(now, c, c.replaceFor)
	case !awaitsReplacement && replacesEarly:
		c.replaceFor = cmp.Or(w.spent(), w.nearlySpent())
	}
}

// oneComesOrGoes also holds while the room that a child has left may be yet to show in the readings of memory.
func (p *Pool) oneComesOrGoes(now time.Time) bool {
	return p.count((*child).serving) < len(p.children) || now.Sub(p.restarts.vacatedAt) < pressureLasts
}

func (p *Pool) recycle(now time.Time, c *child, reason exitReason) {
	c.retire(now, reason)
	p.restarts.recycled = min(p.restarts.recycled+1, p.config.Size.Max)
}

// CodeChanged has every child replace its PHP process before it starts another job.
func (p *Pool) CodeChanged() { p.post(context.Background(), codeChanged{}) }

func (p *Pool) renewPHP() {
	p.restarts.notBefore = time.Time{} // the change may be what mends a broken deploy
	for _, c := range p.children {
		c.process.send(wire.Down{SiteChanged: true})
	}
}

// reload replaces every child, each as it comes free and only once a new one is ready.
func (p *Pool) reload(now time.Time) {
	if p.drain.begun() {
		return
	}
	var loads []any
	if site := p.config.Start.Site; site != nil {
		loads = []any{"site", site.Path + site.Bootstrap} // shows whether a deploy's link is followed
	}
	p.config.Log.Info("reloading", loads...)
	p.reloads++
	if p.config.BeforeReload != nil {
		p.config.BeforeReload()
	}
	p.restarts.notBefore = now
	for _, c := range p.children {
		c.replaceFor = reasonReload
		if c.booting() {
			c.retire(now, reasonReload) // it may have read the old code
		}
	}
}

// isReloading says that it is not yet known whether the new code starts.
func (p *Pool) isReloading() bool {
	old := p.count(func(c *child) bool { return c.replaceFor == reasonReload })
	ready := p.count(func(c *child) bool { return c.replaceFor != reasonReload && c.serving() })
	return old+p.count((*child).booting) > 0 && ready == 0 && !p.restarts.failing()
}

// replaceInPlace carries on a reload that has no room for a spare child, by retiring one first.
// It leaves the others serving until that one's replacement has shown that the new code starts.
func (p *Pool) replaceInPlace(now time.Time) {
	if p.oneComesOrGoes(now) || p.restarts.failing() {
		return
	}
	for _, c := range p.children {
		if c.replaceFor == reasonReload {
			c.retire(now, reasonReload)
			return
		}
	}
}
