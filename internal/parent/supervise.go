package parent

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/background"
	"github.com/queuety-pool/queuety-pool/internal/capacity"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/logonce"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/parent/cancels"
	"github.com/queuety-pool/queuety-pool/internal/parent/health"
	"github.com/queuety-pool/queuety-pool/internal/parent/network"
	"github.com/queuety-pool/queuety-pool/internal/parent/schedule"
	"github.com/queuety-pool/queuety-pool/internal/parent/served"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/pool"
	"github.com/queuety-pool/queuety-pool/signals"
)

const (
	// briefTimeout bounds each statement that a pool makes just before its loop, or after it.
	briefTimeout = 2 * time.Second
	// webhooksTimeout bounds the sending of what is queued when a pool stops that has a drain timeout.
	webhooksTimeout = 6 * time.Second
)

// supervisor is the loop and all that runs beside it.
type supervisor struct {
	*discovery.Target
	log         *slog.Logger
	machine     string
	handlersDir string
	isFlush     bool
	// poolKey tells the claims of its own children.
	poolKey    uint64
	observer   *observer
	background *background.Work
	drivers    served.Services
	builder    *served.Builder

	// The rest is nil for a command that only settles jobs.
	pool        *pool.Pool
	monitor     *health.Monitor
	processes   *capacity.Processes
	scheduler   *schedule.Scheduler
	sites       siteSet
	bulletin    bulletin
	reviewFails logonce.Streak
	// network is the same as sites, under --network.
	network *network.Network
}

// siteSet is the pool's only site, or its network. *served.Lone describes the methods.
type siteSet interface {
	pool.Backlog
	Run(context.Context)
	SetMaxChildren(int)
	// Site is for one that has an open offer. Of any other it may be nil.
	Site(id uint64) *served.Site
	Serving() jobs.Sources
	Waits(now time.Time) []report.Wait
	NeedsPool() bool
	SitesWith(jobs.Source) []source.ServedSite
	Periodic() []background.Periodic
	BeginForFlush()
	CodeChanged()
}

func (s *supervisor) serving() jobs.Sources { return s.sites.Serving() }

// scale tells all that goes by the pool's size.
func (s *supervisor) scale(ctx context.Context, bounds pool.Bounds) {
	s.processes.SetMost(bounds.Max)
	s.sites.SetMaxChildren(bounds.Max)
	s.background.SetPlaces(s.backgroundPlaces(bounds.Max))
	s.pool.Scale(ctx, bounds)
}

func (s *supervisor) tellDriversOfNewCode() {
	for follower := range served.Each[source.CodeFollower](s.drivers) {
		follower.CodeChanged()
	}
}

func (s *supervisor) codeChanged() {
	s.pool.CodeChanged()
	s.tellDriversOfNewCode()
	s.sites.CodeChanged()
}

func (s *supervisor) cancelled(ctx context.Context, siteID uint64, name jobs.Source, ids []uint64) ([]uint64, error) {
	site := s.sites.Site(siteID)
	if site == nil {
		return nil, nil // the jobs have ended since
	}
	return site.Cancelled(ctx, name, ids)
}

func (p *parent) supervise(target *discovery.Target, intents <-chan signals.Intent) error {
	s := newSupervisor(target, p.handlersDir, p.Options, p.metrics, p.began)
	p.addPool(s)
	drainedAlready := p.setSupervisor(s)
	if drainedAlready {
		awaitStop(intents)
		return nil
	}
	if p.server != nil {
		p.server.Attach(s.webQueue())
	}
	s.announce(p.Version)

	ctx, stop := context.WithCancel(context.Background())
	var beside sync.WaitGroup
	beside.Go(func() { s.sites.Run(ctx) })
	s.beginBulletin(p.began)
	beside.Go(func() { s.keepPublishing(ctx, func() { p.beginReviewing(s) }) })
	beside.Go(func() { s.monitor.Run(ctx) })
	beside.Go(func() {
		cancels.Watch(ctx, cancels.Config{Pool: s.pool, Cancelled: s.cancelled, Timeout: s.lease().NetworkTimeout()})
	})
	if watch := p.watchCode(s); watch != nil {
		beside.Go(func() { watch.Run(ctx) })
	}
	for runner := range served.Each[source.Runner](s.drivers) {
		beside.Go(func() { runner.Run(ctx) })
	}
	switch {
	case p.Flush != nil:
		p.Flush.Begin(target)
		s.sites.BeginForFlush()
	case !s.Settings.Once:
		for _, work := range s.sites.Periodic() {
			s.Repeat(work)
		}
	}
	err := s.pool.Run(intents)
	stop()
	beside.Wait()

	s.close(p.tenancy != nil && p.tenancy.isResting())
	s.sendLastWebhooks(intents)
	p.stopReviewing() // before the database is closed
	if p.Flush != nil {
		p.Flush.End(target)
	}
	if p.Flush != nil && s.network != nil {
		err = cmp.Or(err, s.network.LeftOut())
	}
	p.Log.Info("pool stopped")
	return err
}

func awaitStop(intents <-chan signals.Intent) {
	for intent := range intents {
		if intent != signals.Reload {
			return
		}
	}
}

// close writes the last tally, and waits for the site's shutdown hooks.
// A pool that rests stays listed as ready, since its host starts the next when there is a job.
func (s *supervisor) close(rests bool) {
	status, bulletin := &pool.Status{Unready: pool.Stopped}, s.bulletin.last()
	if rests {
		status.Unready, bulletin.SilentAfterS, bulletin.UnreadySince = "", operator.RestsFor.Seconds(), time.Time{}
	}
	within(briefTimeout, func(ctx context.Context) {
		if s.observer.publisher.Publish(ctx, status, bulletin) == nil {
			s.observer.writeRecords(ctx)
		}
	})
	s.background.Close()
}

// sendLastWebhooks gives up at a second INT.
func (s *supervisor) sendLastWebhooks(intents <-chan signals.Intent) {
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	if s.Settings.Given(settings.DrainTimeout) {
		time.AfterFunc(webhooksTimeout, giveUp)
	}
	go func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case intent := <-intents:
				if intent == signals.Abort {
					giveUp()
				}
			}
		}
	}()
	s.observer.webhooks.Close(ctx)
}

func within(limit time.Duration, work func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	work(ctx)
}
