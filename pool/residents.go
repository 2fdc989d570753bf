package pool

import (
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// This file is what the loop does about resident handlers. Each child keeps its own running.

func (p *Pool) hasResidents() bool { return len(p.config.Start.Residents.Names) > 0 }

// lacks says that the handler is resident, and does not start in this child.
func (c *child) lacks(handler string) bool { return slices.Contains(c.residents.Down, handler) }

// anyChildHas reports whether a job of the handler can be run.
func (p *Pool) anyChildHas(handler string) bool {
	return p.count(func(c *child) bool { return c.serving() && !c.lacks(handler) }) > 0
}

// hasWhatAnotherLacks is a sign that a handler of the child's would not start in its replacement.
func (p *Pool) hasWhatAnotherLacks(c *child) bool {
	return p.count(func(other *child) bool { return len(other.residents.Down) > len(c.residents.Down) }) > 0
}

// leavesToOtherChild puts the job back if only others can run it. This child's deferral would hold it for them too.
func (p *Pool) leavesToOtherChild(now time.Time, c *child, offer *source.Offer) bool {
	leaves := c.lacks(offer.Handler) && p.anyChildHas(offer.Handler)
	if leaves {
		p.config.Backlog.Resolve(now, offer, source.Withdrawn{})
	}
	return leaves
}

// residentsAreUp is false before the first child is ready.
func (p *Pool) residentsAreUp() bool {
	return !slices.ContainsFunc(p.config.Start.Residents.Names, func(name string) bool { return !p.anyChildHas(name) })
}

// residentIsDown says that one has been tried, and starts in no child.
func (p *Pool) residentIsDown() bool { return p.count((*child).serving) > 0 && !p.residentsAreUp() }

// residentWaits has a replacement fail with a handler that no longer starts, so that the child which still has it goes on.
func (p *Pool) residentWaits() map[string]wire.ResidentWait {
	waits := map[string]wire.ResidentWait{}
	for _, name := range p.config.Start.Residents.Names {
		wouldBeLost := p.count(func(c *child) bool { return c.serving() && c.replaceFor != "" && !c.lacks(name) }) > 0
		switch {
		case wouldBeLost || p.config.endsByItself():
			waits[name] = wire.OrFail
		case p.anyChildHas(name):
			waits[name] = wire.UntilTried
		default:
			waits[name] = wire.WhileQuick
		}
	}
	return waits
}

// awaitsMeasure keeps the children from all starting at once, before the first has shown how large its handlers are.
func (p *Pool) awaitsMeasure() bool {
	if !p.hasResidents() || !p.memory.last.Known() || len(p.children) == 0 {
		return false
	}
	isStillStarting := p.count(func(c *child) bool { return c.residents.AnyIsSlow && c.replaceFor == "" }) > 0
	return !p.restarts.everBooted || (isStillStarting && !p.residentsAreUp())
}

// onResidents adds a handler that has been slow to start to what a fresh child takes.
func (p *Pool) onResidents(now time.Time, c *child, news wire.ResidentNews) {
	if c.residents.AnyIsSlow && c.serving() {
		c.fresh.Resident += max(news.Size-c.residents.Size, 0)
		p.memory.fresh, c.readyAt = c.fresh, now // no earlier reading has all of it
	}
	c.residents = news
}
