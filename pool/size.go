package pool

import (
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/capacity"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/scaler"
)

// sizing is the size that the pool aims at, and how it came to that.
type sizing struct {
	target scaler.Decision
	demand scaler.History
	// shortOf is the resource, other than memory, that keeps the target below what is wanted.
	shortOf string
	// room is how many children the resources other than memory allow.
	room int

	history   []SizeSample
	sampledAt time.Time
}

// surplus is how many more children are serving than the target.
func (p *Pool) surplus() int { return p.count((*child).serving) - p.size.target.Size }

// hasBeenReplaced says that the child was to be replaced, and the pool can now do without it.
func (p *Pool) hasBeenReplaced(c *child) bool { return c.replaceFor != "" && p.surplus() > 0 }

// staying says that the child is booting or serving.
func staying(c *child) bool { return !c.retiring() }

// resize sets the target and moves towards it.
func (p *Pool) resize(now time.Time) {
	demand, room := p.demand(now), p.tightestRoom()
	target := p.holdWithin(room, p.config.Size.Decide(now, demand, &p.size.demand))
	if target.Size != p.size.target.Size {
		p.config.Log.Info("pool size", "target", target.Size, "was", p.size.target.Size, "reason", target.Reason)
	}
	p.size.target, p.size.room = target, room.Children
	p.retireSurplus(now)

	wanted := target.Size
	if p.count(func(c *child) bool { return staying(c) && c.replaceFor != "" }) > 0 {
		wanted++ // one replacement at a time warms up beside the child that it replaces
	}
	for demand.Known && p.count(staying) < wanted {
		spawned := p.spawnIfAllowed(now, room)
		if !spawned {
			return
		}
	}
	p.memory.refusing = false
}

func (p *Pool) demand(now time.Time) scaler.Demand {
	demand := scaler.Demand{Running: min(p.count((*child).working), p.config.Size.Max)}
	demand.Startable, demand.Known = p.config.Backlog.Startable(now, max(p.mostAtOnce()-demand.Running, 0))
	if p.trouble().StopsClaims {
		demand.Startable = 0
	}
	return demand
}

// retireSurplus lets idle children go while more than the target are serving: first those whose
// replacement has arrived, then the youngest.
func (p *Pool) retireSurplus(now time.Time) {
	for _, c := range p.children {
		if c.idle() && p.hasBeenReplaced(c) {
			c.retire(now, c.replaceFor)
		}
	}
	// A busy child that is to be replaced will make up for one of them by itself.
	spare := min(p.count(func(c *child) bool { return c.serving() && c.replaceFor != "" }), 1)
	excess := p.surplus() - spare
	for _, c := range slices.Backward(p.children) {
		if excess > 0 && c.free() {
			c.retire(now, reasonIdle)
			excess--
		}
	}
}

func (p *Pool) spawnIfAllowed(now time.Time, room capacity.Room) (spawned bool) {
	pausing := now.Before(p.restarts.notBefore)
	// While starts fail, one child at a time shows whether they still do.
	awaitsTrial := p.restarts.failing() && p.count((*child).booting) > 0
	// One beyond the maximum is allowed, for a replacement. Those that are leaving count too.
	tooMany := len(p.children) > p.config.Size.Max
	if pausing || awaitsTrial || tooMany || p.awaitsMeasure() {
		return false
	}
	fits := p.checkMemoryForChild(now)
	if !fits || len(p.children) >= room.Children {
		p.replaceInPlace(now)
		return false
	}
	if err := p.spawn(now); err != nil {
		p.onBootFailure(now, err.Error(), false)
		return false
	}
	return true
}

func (p *Pool) spawn(now time.Time) (err error) {
	c := &child{state: booting, owner: jobs.NewKey(), quota: p.nextQuota(), spawnedAt: now, heardAt: now}
	c.process, err = p.launch(c)
	if err != nil {
		return err
	}
	start := p.config.Start
	start.Protocol, start.Residents.Waits = wire.Current, p.residentWaits()
	start.IsBrief = start.IsBrief || p.config.endsByItself()
	start.Owner, start.Frugal = c.owner, start.Site != nil && !p.hasRoomToBootAhead(now)
	first := p.sourceForNewChild(now)
	c.boot = p.config.BootOf(first)
	start.First = first
	c.process.send(wire.Down{Start: &start})
	p.children, p.restarts.vacatedAt = append(p.children, c), time.Time{}
	p.sampler.noteChange()
	p.config.Log.Debug("worker spawned", "pid", c.process.pid())
	return nil
}

// sourceForNewChild is the expected source that the fewest children are booted for.
func (p *Pool) sourceForNewChild(now time.Time) jobs.Source {
	bootedFor := func(name jobs.Source) int {
		return p.count(func(c *child) bool { return staying(c) && c.boot == p.config.BootOf(name) })
	}
	return slices.MinFunc(p.config.Backlog.Expected(now), func(a, b jobs.Source) int { return bootedFor(a) - bootedFor(b) })
}

// nextQuota is how many jobs a new child may run. Children that start together get up to a half less
// each, or they would all be replaced together. Their replacements are apart already.
func (p *Pool) nextQuota() int {
	quota, most := p.config.MaxJobs, p.config.Size.Max
	if p.restarts.recycled > 0 {
		p.restarts.recycled--
		return quota
	}
	place := min(p.count(staying), most-1)
	return quota - quota*place/(2*most)
}
