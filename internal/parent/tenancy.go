package parent

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/sources"
	"github.com/queuety-pool/queuety-pool/signals"
)

// This file is a pool's side of its host: it follows the orders and reports. stay.go decides when the pool leaves.

// The time between two looks at the pool, while it starts or works and while it does not.
const whileAtWork, whileQuiet = 50 * time.Millisecond, 250 * time.Millisecond

// tenancy is a pool's time under a host.
type tenancy struct {
	parent *parent
	// intents has the process's signals, and a drain when the pool is to leave.
	intents chan signals.Intent
	ordered chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	// Only the goroutine that reports uses these, until it has stopped.
	stay
	sent     link.Report
	sentAt   time.Time
	sentSite *link.Site
	// rationed is the Serial of the order that the pool's loop has been given, or -1.
	rationed int

	mu    sync.Mutex
	order link.Order
	// isStopping says that the pool's row is to end as stopped: it has had a signal, the host has gone, or it has stepped aside.
	isStopping, hostHasGone bool
	// roomAt is the pool's size when it was first measured under the order's Room, or zero.
	roomAt            int64
	completed, failed int64
	workedAt          time.Time
}

func beginTenancy(p *parent, signalled <-chan signals.Intent) *tenancy {
	ctx, stop := context.WithCancel(context.Background())
	t := &tenancy{parent: p, intents: make(chan signals.Intent, 16), ordered: make(chan struct{}, 1), stop: stop, stopped: make(chan struct{}), rationed: -1}
	go func() {
		for intent := range signalled {
			t.pass(intent)
		}
	}()
	go t.readOrders()
	go t.keepReporting(ctx)
	return t
}

func (t *tenancy) pass(intent signals.Intent) {
	t.mu.Lock()
	t.isStopping = t.isStopping || intent != signals.Reload
	t.mu.Unlock()
	t.intents <- intent
}

// readOrders drains the pool when the host has gone, so that its jobs finish.
func (t *tenancy) readOrders() {
	for {
		message, err := t.parent.Host.Next()
		if err != nil {
			t.mu.Lock()
			t.hostHasGone = true
			t.mu.Unlock()
			t.pass(signals.Drain)
			return
		}
		if message.Order == nil {
			t.pass(message.Intent)
			continue
		}
		t.mu.Lock()
		if message.Order.Room != t.order.Room {
			t.roomAt = 0
		}
		t.order = *message.Order
		t.mu.Unlock()
		pace.Wake(t.ordered)
	}
}

// withinRoom adds the host's bound to a reading of memory.
func (t *tenancy) withinRoom(read func(memory.Reading, bool) memory.Reading) func(memory.Reading, bool) memory.Reading {
	return func(last memory.Reading, measureTrees bool) memory.Reading {
		t.mu.Lock()
		isNewRoom := t.roomAt == 0
		t.mu.Unlock()
		reading := read(last, measureTrees || isNewRoom)
		size := proc.Total(reading.Trees)

		t.mu.Lock()
		defer t.mu.Unlock()
		t.roomAt = cmp.Or(t.roomAt, size)
		room := t.order.Room
		room.Bytes = max(room.Bytes-(size-t.roomAt), 0)
		reading.Headroom = memory.Least(reading.Headroom, room)
		return reading
	}
}

func (t *tenancy) count(job jobs.Finished) {
	if job.Refused || job.WasGivenUp() || !job.Outcome.Spent() {
		return
	}
	if onlyLooked := sources.TraitsOf(job.Job.Source).OnlyLooked; onlyLooked != nil && onlyLooked(job) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.workedAt = time.Now()
	if job.Outcome == jobs.Completed {
		t.completed++
	} else {
		t.failed++
	}
}

func (t *tenancy) keepReporting(ctx context.Context) {
	defer close(t.stopped)
	for {
		report, wait := t.look(ctx), whileAtWork
		if ctx.Err() != nil {
			return
		}
		t.send(report)
		if isQuiet := report.Phase == link.Waiting || (report.Phase == link.Idle && t.askedAt.IsZero()); isQuiet {
			wait = whileQuiet
		}
		select {
		case <-ctx.Done():
		case <-t.ordered:
		case <-time.After(wait):
		}
	}
}

func (t *tenancy) look(ctx context.Context) link.Report {
	t.parent.mu.Lock()
	s := t.parent.running
	t.parent.mu.Unlock()
	t.mu.Lock()
	order, workedAt := t.order, t.workedAt
	t.mu.Unlock()

	report := link.Report{Phase: link.Starting, Serial: order.Serial}
	if s == nil {
		if order.Leave {
			t.leave(time.Time{}, nil)
		}
		return report
	}
	if t.rationed != order.Serial {
		s.pool.Ration(ctx, order.Workers)
		t.rationed = order.Serial
	}
	status, _ := s.pool.Status(ctx) // it fails only as ctx ends
	report.Busy = status.Busy
	if status.Busy > 0 {
		t.stepAsideIfReplaced(s)
	}
	report.Phase, report.Wants = t.judge(time.Now(), s, status, order, workedAt)
	if report.Phase != link.Starting && (t.sentSite == nil || report.Phase != t.sent.Phase) {
		if site := s.forHost(); !reflect.DeepEqual(site, t.sentSite) {
			report.Site, t.sentSite = site, site
		}
	}
	return report
}

// stepAsideIfReplaced is for a pool with jobs, which may outlast the start of the site's next.
func (t *tenancy) stepAsideIfReplaced(s *supervisor) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.order.Leave || t.hostHasGone {
		t.isStopping = true
		s.observer.publisher.TakeOwnRow()
	}
}

// send passes over a report that has no news, unless the host would miss it.
func (t *tenancy) send(report link.Report) {
	t.mu.Lock()
	report.Completed, report.Failed, report.QuietAt = t.completed, t.failed, t.quietAt
	t.mu.Unlock()
	if report == t.sent && time.Since(t.sentAt) < link.ReportEvery {
		return
	}
	_ = t.parent.Host.Send(link.Up{Report: &report}) // readOrders notices a host that has gone
	t.sent, t.sentAt = report, time.Now()
	t.sent.Site = nil
}

// forHost is the site with the sources that it has now.
func (s *supervisor) forHost() *link.Site {
	site := &link.Site{URL: s.Site.Address.SiteURL, IsNetwork: s.network != nil}
	description := s.Describe()
	if description == nil {
		site.IsSwept = true
		return site
	}
	for _, name := range s.serving() {
		if !description.Sources.Has(name) {
			description.Sources = append(slices.Clip(description.Sources), name)
		}
		site.IsSwept = site.IsSwept || (s.network == nil && s.sites.Site(0).Coverage(name).IsSwept)
	}
	site.Description, _ = json.Marshal(description)
	return site
}

// isResting says that the pool has left only until its host starts the next.
func (t *tenancy) isResting() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.isStopping
}

// end sends the last counts, and returns the failure that the pool has left for, if any.
func (t *tenancy) end() error {
	t.stop()
	<-t.stopped
	t.send(link.Report{Phase: link.Leaving, Serial: t.sent.Serial})
	return t.failure
}
