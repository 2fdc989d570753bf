package pool

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/parent/admission"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/scaler"
)

// resize sets the target and spawns towards it.
func (p *Pool) resize(now time.Time) {
	running := p.count((*child).occupied)
	startable, known := p.jobs.Startable(now, p.policy.Max-running)
	if trouble := p.trouble(); trouble.StopsClaims {
		startable = 0
	}
	decision := p.policy.Decide(now, scaler.Demand{Running: running, Startable: startable, Known: known}, &p.demand)
	room := p.tightestRoom()
	if size := p.holdWithin(room, decision.Size); size < decision.Size {
		decision.Size, decision.Reason = size, room.Resource+" are short"
	}
	if decision.Size != p.decision.Size {
		p.config.Log.Info("pool size", "target", decision.Size, "was", p.decision.Size, "reason", decision.Reason)
	}
	p.decision = decision
	p.retireSurplus(now)

	wanted := decision.Size
	if p.count(func(c *child) bool { return c.live() && c.outgoing != "" }) > 0 {
		wanted++ // one replacement at a time warms up beside the child that it replaces
	}
	for known && p.count((*child).live) < wanted {
		starting := p.count(func(c *child) bool { return c.phase == booting })
		if now.Before(p.restarts.notBefore) || p.restarts.bootError != "" && starting > 0 ||
			len(p.children) > p.policy.Max || !p.mayGrow(now) {
			return
		}
		if len(p.children) >= room.Workers {
			p.replaceInPlace(now)
			return
		}
		p.spawn(now)
	}
	p.memory.refusing = false
}

// retireSurplus lets idle children go while more than the target are serving: first those whose
// replacement has arrived, then the youngest.
func (p *Pool) retireSurplus(now time.Time) {
	waiting := p.count(func(c *child) bool { return c.serving() && c.outgoing != "" })
	surplus := p.count((*child).serving) - p.decision.Size
	for _, c := range p.children {
		if surplus > 0 && c.idle() && c.outgoing != "" {
			c.retire(now, c.outgoing)
			surplus, waiting = surplus-1, waiting-1
		}
	}
	for _, c := range slices.Backward(p.children) {
		if surplus > min(waiting, 1) && c.idle() {
			c.retire(now, reasonIdle)
			surplus--
		}
	}
}

func (p *Pool) spawn(now time.Time) {
	c := &child{owner: rand.Uint64()>>1 | 1, spawned: now, heard: now, quota: p.config.Settings.MaxJobs}
	if p.restarts.recycled > 0 {
		p.restarts.recycled--
	} else {
		// Children that start together would otherwise all be recycled together.
		c.quota -= c.quota * min(p.count((*child).live), p.policy.Max-1) / (2 * p.policy.Max)
	}
	var err error
	if c.process, err = p.launch(c); err != nil {
		p.onBootFailure(now, err.Error())
		return
	}
	start := p.config.Start
	start.Owner = c.owner
	c.process.send(wire.Down{Start: &start})
	p.children = append(p.children, c)
	p.memory.stir()
	p.config.Log.Debug("worker spawned", "pid", c.process.pid())
}

func (p *Pool) onReady(now time.Time, c *child, ready *wire.Ready) {
	if c.phase != booting {
		return
	}
	fitness := p.config.Start.FitnessOf(ready.Can)
	if fitness.Refusal != "" {
		// It stays in booting, where nothing is offered, and its exit counts as a failed start.
		c.bootError = fitness.Refusal
		c.process.kill()
		return
	}
	if fitness.Warning != "" && fitness.Warning != p.childWarning {
		p.config.Log.Warn(fitness.Warning, "child", p.config.Child)
	}
	p.childWarning = fitness.Warning
	c.phase, c.fresh, c.memory, c.readyAt = serving, *ready, ready.Memory, now
	if p.restarts.bootError != "" {
		p.config.Log.Info("workers start again")
	}
	p.restarts.bootError, p.restarts.bootFailures, p.restarts.bootTime = "", 0, max(now.Sub(c.spawned), 1)
	p.memory.fresh, p.memory.overhead = ready.Resident, max(ready.Resident-ready.Memory.PHP, 0)
	p.memory.stir()
	p.config.Upkeep.Learn(ready.GoHandlers)
	p.jobs.Admission(func(gate *admission.Gate) {
		gate.SetWorker(ready.GoHandlers, admission.Baselines{Go: ready.Memory.Go, PHP: ready.Memory.PHP})
	})
	p.config.Log.Info("worker ready", "pid", c.process.pid(), "took", p.restarts.bootTime.Round(time.Millisecond))
	p.reconcile(now)
}

// checkWear recycles a child between jobs. Where a site has to be loaded, it asks for the replacement
// early, so that there is no gap.
func (p *Pool) checkWear(now time.Time, c *child) {
	limit := p.config.Settings.MaxMemory
	used, fresh := max(c.memory.Go, c.memory.PHP), max(c.fresh.Memory.Go, c.fresh.Memory.PHP)
	pace := now.Sub(c.readyAt) / time.Duration(c.jobs)
	switch left := c.quota - c.jobs; {
	case !c.serving():
		return
	case used >= limit:
		c.retire(now, reasonMaxMemory)
	case left <= 0 && (p.restarts.bootError == "" || c.outgoing == ""):
		// While replacements fail to start, a child that still works is worth more than its quota.
		c.retire(now, reasonMaxJobs)
	case c.outgoing != "" && p.count((*child).serving) > p.decision.Size:
		c.retire(now, c.outgoing)
	case c.outgoing != "" || p.config.Start.Site == nil || p.config.Settings.Once:
		return
	case left == 1 || left <= c.quota/2 && float64(left)*float64(pace) < 1.5*float64(p.restarts.bootTime):
		c.outgoing = reasonMaxJobs
	case used >= limit-(limit-fresh)/8:
		c.outgoing = reasonMaxMemory
	default:
		return
	}
	if c.phase == stopping {
		p.restarts.recycled = min(p.restarts.recycled+1, p.policy.Max)
	}
	p.resize(now)
}

// reload replaces every child, each as it comes free and only once a new one is ready.
func (p *Pool) reload(now time.Time) {
	var loads []any
	if site := p.config.Start.Site; site != nil {
		loads = []any{"site", site.Path + site.Bootstrap} // shows whether a deploy's link is followed
	}
	p.config.Log.Info("reloading", loads...)
	p.restarts.notBefore = now
	for _, c := range p.children {
		if c.outgoing = reasonReload; c.phase == booting {
			c.retire(now, reasonReload) // it may have read the old code
		}
	}
}
