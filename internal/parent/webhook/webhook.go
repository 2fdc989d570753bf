// Package webhook sends the plugin's webhooks for every kind of handler, off the jobs' path.
package webhook

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

const (
	// gather is how long events wait for one another, so that the table is read once for many.
	gather  = 100 * time.Millisecond
	timeout = 5 * time.Second
	// timeoutWhileSilent is the plugin's own, so that a listener which never answers slows jobs no more than under its workers.
	timeoutWhileSilent = time.Second
	// longestStall is how long jobs wait for a listener that has ceased to take connections.
	longestStall = time.Minute
	// Past these bounds events are dropped and counted. Each listener has its own, so a slow one delays no other.
	maxEvents, maxBytes = 8192, 8 << 20
	mostIdleListeners   = 32
	// reportEvery is the least time between two reports of dropped events while the table cannot be read.
	reportEvery = 10 * time.Second
)

// Sender delivers each event once, to the URLs in the plugin's table.
type Sender struct {
	urls      Listeners
	atOnce    int64
	log       *slog.Logger
	client    *http.Client
	events    chan event
	closing   chan struct{}
	done      chan struct{}
	listeners map[string]*listener
	sending   sync.WaitGroup
	arrears   arrears
	caughtUp  chan struct{}
	// progress counts the connections that listeners have taken and their answers, and unsent the deliveries that wait or are under way.
	progress, unsent atomic.Int64
	// unrouted counts the events that were dropped while they waited for the table, and dropped those that did for a listener.
	unrouted, dropped atomic.Int64
	// unreported counts the failed deliveries to listeners that have not worked since.
	unreported atomic.Int64
}

// Listeners reads a site's URLs, by event.
type Listeners func(context.Context, jobs.Site) (map[string][]string, error)

// Start starts a sender. It wakes caughtUp when IsBehind has ceased to be true.
// A listener gets no more requests at once than there are workers, as from the plugin's own.
func Start(urls Listeners, workers int, caughtUp chan struct{}, log *slog.Logger) *Sender {
	s := &Sender{
		urls: urls, atOnce: int64(workers), log: log, events: make(chan event, maxEvents), listeners: map[string]*listener{},
		closing: make(chan struct{}), done: make(chan struct{}), caughtUp: caughtUp, arrears: arrears{waiting: map[origin]int{}},
		client: newClient(),
	}
	go s.run()
	return s
}

// Announce queues the events of a settled job. It never blocks.
func (s *Sender) Announce(job jobs.Finished) {
	for _, name := range job.Webhooks {
		select {
		case s.events <- event{name, job, time.Now()}:
		default:
			s.unrouted.Add(1)
		}
	}
}

// Close sends what is queued, until ctx ends or no listener has taken or answered any for longer than one delivery may take.
func (s *Sender) Close(ctx context.Context) {
	close(s.closing)
	defer s.reportDropped()
	defer s.reportFailing()
	for before := int64(-1); ctx.Err() == nil && s.progress.Load() > before; {
		if before >= 0 {
			s.log.Info("the pool stops once its listeners have taken the last webhooks", "left", s.unsent.Load())
		}
		before = s.progress.Load()
		select {
		case <-s.done:
			return
		case <-ctx.Done():
		case <-time.After(timeout + timeoutWhileSilent):
		}
	}
	s.log.Warn("stopping with webhooks unsent", "left", s.unsent.Load()+int64(len(s.events)))
}

func (s *Sender) run() {
	defer close(s.done)
	defer s.finishDeliveries()
	for closing := false; !closing; {
		var batch []event
		select {
		case first := <-s.events:
			batch = append(batch, first)
			select {
			case <-time.After(gather):
			case <-s.closing:
			}
		case <-s.closing:
			closing = true
		}
		for range len(s.events) {
			batch = append(batch, <-s.events)
		}
		if len(batch) > 0 {
			s.route(batch)
		}
	}
}

func (s *Sender) route(batch []event) {
	s.dismissIdleListeners()
	bySite := map[jobs.Site]map[string][]string{}
	for _, e := range batch {
		urls, isRead := bySite[e.job.Site]
		if !isRead {
			urls = s.readURLs(e.job.Site)
			bySite[e.job.Site] = urls
		}
		for _, target := range urls[e.name] {
			s.enqueue(target, e)
		}
	}
	s.reportDropped()
}

func (s *Sender) reportFailing() {
	if failed := s.unreported.Load(); failed > 0 {
		s.log.Warn("a webhook's listener was still failing at the stop", "failed", failed)
	}
}

func (s *Sender) reportDropped() {
	unrouted, dropped := s.unrouted.Swap(0), s.dropped.Swap(0)
	if unrouted > 0 {
		s.log.Warn("webhooks were dropped, since too many were waiting for their table to be read", "events", unrouted)
	}
	if dropped > 0 {
		s.log.Warn("webhooks were dropped, since their listener cannot keep up", "events", dropped)
	}
}

// readURLs waits out an outage or a refusal, unless the pool is stopping. It does not wait for one site's table, since the others would too.
func (s *Sender) readURLs(site jobs.Site) map[string][]string {
	var hasSaidRefusal bool
	reportedAt := time.Now()
	for {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		urls, err := s.urls(ctx, site)
		cancel()
		if err == nil {
			if hasSaidRefusal {
				s.log.Info("the table of webhooks can be read again")
			}
			return urls
		}
		isSitesOwnFault := site.IsInNetwork() && dberr.Permanent(err)
		if isSitesOwnFault || !s.pause() {
			s.log.Warn("webhooks may be unsent, since their table could not be read", "error", err.Error())
			return nil
		}
		if dberr.Permanent(err) && !hasSaidRefusal {
			hasSaidRefusal = true
			s.log.Error("the table of webhooks cannot be read, so their events wait", "error", err.Error())
		}
		if time.Since(reportedAt) >= reportEvery {
			reportedAt = time.Now()
			s.reportDropped()
		}
	}
}

// pause reports false if the pool is stopping.
func (s *Sender) pause() bool {
	select {
	case <-s.closing:
		return false
	case <-time.After(5 * gather):
		return true
	}
}
