package web

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// Queue is the database that a server shows, and the pool's place in it.
type Queue struct {
	// Either Operator is set, or Network, which returns the sites as they are now.
	Operator     *operator.Operator
	Network      func() operator.Network
	Names        []string
	Machine, Run string
	// PoolKey is in the pool's claims on hook jobs.
	PoolKey uint64
}

// queue is a Queue with what has been read from it.
type queue struct {
	Queue
	whole    *view
	unserved pages.Paced[[]operator.QueueStatus]

	mu     sync.Mutex
	bySite map[uint64]*view
}

// view is what has been read for one page.
type view struct {
	backlog  pages.Paced[[]operator.QueueStatus]
	activity pages.Paced[activity]
	buried   pages.Paced[operator.BuriedNow]
}

// activity is what the page shows of the database, besides the backlog and the burials.
type activity struct {
	Running  []operator.RunningJob
	Machines []operator.Machine
}

var pace = pages.Pace{FreshFor: time.Second, Patience: 2 * time.Second}

func newQueue(attached Queue) *queue {
	q := &queue{Queue: attached, bySite: map[uint64]*view{}}
	all := func() operator.Reports { return q.Operator }
	atWork := all
	if q.Network != nil {
		all = func() operator.Reports { return q.Network() }
		// An idle site has nothing due or running, so what is read often costs nothing for it.
		atWork = func() operator.Reports {
			return q.Network().Where(func(site operator.Site) bool { return !site.IsIdle })
		}
	}
	q.whole, q.unserved.Pace = q.newView(all, atWork), pace
	q.unserved.Read = func(ctx context.Context) ([]operator.QueueStatus, error) {
		return operator.UnservedBacklog(ctx, all(), q.Names)
	}
	return q
}

func (q *queue) newView(all, atWork func() operator.Reports) *view {
	v := &view{}
	v.backlog.Pace, v.buried.Pace, v.activity.Pace = pace, pace, pace
	v.backlog.Read = func(ctx context.Context) ([]operator.QueueStatus, error) { return atWork().Backlog(ctx, q.Names) }
	v.buried.Read = func(ctx context.Context) (operator.BuriedNow, error) { return all().Scope().Buried(ctx, q.Names) }
	v.activity.Read = func(ctx context.Context) (activity, error) {
		running, err := atWork().Running(ctx, q.Names)
		if err != nil {
			return activity{}, err
		}
		for i := range running {
			running[i].Heartbeat = nil // a handler's own text
		}
		fleet, err := all().Fleet(ctx, "")
		return activity{Running: running, Machines: fleet.Machines}, err
	}
	return v
}

// findSite is nil unless the text is the id or the URL of a site that the pool serves.
func (q *queue) findSite(text string) *operator.Site {
	name, err := sites.ParseName(text)
	if err != nil {
		return nil
	}
	all := q.Network().Sites
	if i := slices.IndexFunc(all, func(site operator.Site) bool { return name.Means(site.Site.Site) }); i >= 0 {
		return &all[i]
	}
	return nil
}

// mostSiteViews bounds what is kept, however many sites are asked for.
const mostSiteViews = 16

func (q *queue) viewOfSite(id uint64) *view {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bySite[id] == nil {
		if len(q.bySite) == mostSiteViews {
			delete(q.bySite, slices.Min(slices.Collect(maps.Keys(q.bySite))))
		}
		one := func() operator.Reports {
			return q.Network().Where(func(site operator.Site) bool { return site.ID == id })
		}
		q.bySite[id] = q.newView(one, one)
	}
	return q.bySite[id]
}
