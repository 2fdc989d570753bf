package parent

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/pool"
)

// This file keeps the pool's row up to date, with its bulletin.

const (
	publishTimeout = 5 * time.Second
	// A wait is published once it has lasted from one look to the next, so the many that pass in a moment cost no write.
	waitsEvery = time.Second
	mostWaits  = 200
	// mostFailures is how many errors of sites are told apart.
	mostFailures, longestFailure = 30, 500
)

// bulletin is what the next write will have, and how the writes go.
type bulletin struct {
	mu sync.Mutex
	operator.Bulletin
	// hasNews asks for a write ahead of its time.
	hasNews      bool
	lastWaits    []report.Wait
	failingSince map[uint64]time.Time
	// writesFailSince is zero while they work, and lastFailedAt until one has failed.
	writesFailSince, lastFailedAt time.Time
}

func (b *bulletin) edit(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

// last is for a pool that has stopped. The next one goes on from its rules and its sites.
func (b *bulletin) last() (last operator.Bulletin) {
	b.edit(func() { last = b.Bulletin })
	last.Waits, last.Failing, last.Concerns = nil, nil, nil
	return last
}

// beginBulletin fills in what does not change.
func (s *supervisor) beginBulletin(began time.Time) {
	b := &s.bulletin
	b.Bulletin = operator.Bulletin{
		Key: s.poolKey, Began: began, Lasts: s.lasts(), IsNetwork: s.Network != nil, Queues: s.Settings.Queues,
		SilentAfterS: operator.SilentAfterS(s.Settings.Reporting.Seconds()), Late: s.Settings.Late,
	}
	for _, receiver := range s.Settings.Notify {
		if s.lasts() {
			b.Receivers = append(b.Receivers, receiver.ID())
		}
	}
	for _, rule := range s.Settings.Expect {
		b.Expect = append(b.Expect, operator.Expectation{Handler: rule.Name, Every: rule.Value, Since: began})
	}
	if len(b.Expect) > 0 {
		within(briefTimeout, func(ctx context.Context) {
			earlier, _ := s.scope().LatestPools(ctx) // before the first write, which may replace one of them
			b.Expect = attention.Inherit(b.Expect, earlier)
		})
	}
}

// keepPublishing calls begun after its first try.
func (s *supervisor) keepPublishing(ctx context.Context, begun func()) {
	s.publish(ctx)
	begun()
	for next := time.Now().Add(s.Settings.Reporting); pace.Sleep(ctx, min(time.Until(next), pace.UntilBeat(waitsEvery))); {
		now := time.Now()
		isDue := !now.Before(next)
		if isDue {
			next = now.Add(s.Settings.Reporting)
		}
		if s.noteWaits(now) || isDue {
			s.publish(ctx)
		}
	}
}

// noteWaits reports whether the bulletin has news.
func (s *supervisor) noteWaits(now time.Time) (hasNews bool) {
	waits, b := s.waits(now), &s.bulletin
	b.edit(func() {
		lasting := slices.DeleteFunc(slices.Clone(waits), func(wait report.Wait) bool { return !slices.Contains(b.lastWaits, wait) })
		hasNews = b.hasNews || !slices.Equal(lasting, b.Waits)
		b.Waits, b.lastWaits, b.hasNews = lasting, waits, false
	})
	return hasNews
}

func (s *supervisor) waits(now time.Time) []report.Wait {
	waits := s.sites.Waits(now)
	waits = waits[:min(len(waits), mostWaits)]
	if s.scheduler.IsHeldByMemory() {
		for _, name := range s.serving() {
			waits = append(waits, report.Wait{Source: name, Reason: jobs.MemoryShort, Text: report.MemoryIsShort})
		}
	}
	return waits
}

// publish writes the records first, so that whoever sees the row's count of failures finds them.
func (s *supervisor) publish(untilStop context.Context) {
	ctx, cancel := context.WithTimeout(untilStop, publishTimeout)
	defer cancel()
	status, err := s.pool.Status(ctx)
	if err != nil {
		return
	}
	began, b := time.Now(), &s.bulletin
	within(publishTimeout/2, s.observer.writeRecords)
	err = s.observer.publisher.Publish(ctx, &status, s.bulletinFor(began, &status))
	if err != nil {
		s.observer.DatabaseError()
		s.monitor.Failed(err.Error(), false)
	}
	b.edit(func() {
		if err == nil {
			b.writesFailSince = time.Time{}
		} else {
			b.writesFailSince, b.lastFailedAt = cmp.Or(b.writesFailSince, began), time.Now()
		}
	})
}

func (s *supervisor) bulletinFor(now time.Time, status *pool.Status) (current operator.Bulletin) {
	id, b := s.ScopeOf().OwnID(), &s.bulletin
	served, failing := [][2]uint64{{id, id}}, s.failingSites(status, id)
	if s.network != nil {
		served = s.network.SelectedRanges()
	}
	b.edit(func() {
		b.Sites, b.Sources, b.MaxWorkers, b.GrowthLacks = served, s.serving().Names(), status.Max, status.GrowthLacks
		switch followsOutage := !b.writesFailSince.IsZero(); {
		case status.Unready == "":
			b.UnreadySince = time.Time{}
		case b.UnreadySince.IsZero() || followsOutage: // which is a matter of its own
			b.UnreadySince = now
		}
		b.noteFailing(now, failing)
		current = b.Bulletin
	})
	return current
}

func (s *supervisor) failingSites(status *pool.Status, ownID uint64) []operator.Member {
	if s.network != nil {
		if s.network.Count().Failing == 0 {
			return nil
		}
		return slices.DeleteFunc(s.network.Sites(), func(site operator.Member) bool { return site.Failure == "" })
	}
	own := operator.Member{Failure: status.SiteFailure, IsUpdating: status.IsUpdating}
	own.ID = ownID
	if surveyor := s.sites.Site(0).Surveyor(); surveyor != nil && own.Failure == "" && status.Startable != nil {
		if err := surveyor.BootError(); err != nil {
			own.Failure, own.IsUpdating = err.Error(), php.IsMaintenance(err)
		}
	}
	if own.Failure == "" {
		return nil
	}
	return []operator.Member{own}
}

func (b *bulletin) noteFailing(now time.Time, failing []operator.Member) {
	since := map[uint64]time.Time{}
	b.Failing = nil
	for _, site := range failing {
		why := jobs.CleanText(site.Failure, longestFailure)
		if !site.IsUpdating {
			since[site.ID] = cmp.Or(b.failingSince[site.ID], now)
		}
		if len(b.Failing) >= mostFailures && !site.IsUpdating {
			why = "see the pool's log"
		}
		at := slices.IndexFunc(b.Failing, func(alike operator.FailingSites) bool { return alike.Error == why })
		if at < 0 {
			at, b.Failing = len(b.Failing), append(b.Failing, operator.FailingSites{Error: why, Since: now, IsUpdating: site.IsUpdating})
		}
		alike := &b.Failing[at]
		alike.IDs = append(alike.IDs, site.ID)
		if began, isBroken := since[site.ID]; isBroken && began.Before(alike.Since) {
			alike.Since = began
		}
	}
	b.failingSince = since
}

// post takes what a review has found.
func (b *bulletin) post(review *attention.Review) {
	posted, sites := attention.Posted(review.Concerns)
	b.edit(func() {
		b.hasNews = b.hasNews || len(posted) != len(b.Concerns) || !slices.Equal(review.Completed, b.Completed)
		b.Completed = review.Completed
		b.Concerns, b.ConcernedSites = posted, sites
	})
}
