package attention

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Review is what needs attention at one moment.
type Review struct {
	// Concerns has the gravest first.
	Concerns []Concern
	// Pools is those that have written lately.
	Pools []operator.Machine
	// Completed is the expected handlers of which it has seen a run.
	Completed []string

	// unread is the sites whose jobs were not read, and sources those that were read on any other.
	unread        map[uint64]bool
	sources       []string
	judgesSilence bool
	viewer        Viewer
	// completedAnywhere is Completed for all the pools.
	completedAnywhere []string
}

// Covers reports whether the review would have the concern if that lasted.
func (r *Review) Covers(c Concern) bool {
	mayHide := func(other Concern) bool { return other.hidesOlder && other.SiteID == c.SiteID }
	switch {
	case r.viewer.leavesToOther(c.SiteID, r.Pools), c.Kind == Expected && r.completesOutOfSight(c.Handler):
		return false
	case (c.Kind == Failed || c.Kind == Stopped) && slices.ContainsFunc(r.Concerns, mayHide), c.Kind == Late && r.siteFails(c.SiteID):
		return false
	case c.IsOfJobs():
		return !r.unread[c.SiteID] && slices.Contains(r.sources, c.Source)
	case c.Kind == Silent:
		return r.judgesSilence
	}
	return true
}

func (r *Review) completesOutOfSight(handler string) bool {
	return slices.Contains(r.completedAnywhere, handler) && !slices.Contains(r.Completed, handler)
}

// siteFails says that the site is told of, which explains its late jobs.
func (r *Review) siteFails(id uint64) bool {
	return slices.ContainsFunc(r.Concerns, func(c Concern) bool { return c.Kind == Site && c.SiteID == id })
}

// Reviewer makes reviews, and keeps what is costly to read again. Any goroutine may use it.
type Reviewer struct {
	mu                   sync.Mutex
	late, missed, failed kept
	runs                 runsRead
	// turn moves through a network's sites.
	turn int

	doubts     sync.Map // when a job last failed, by the id of its site
	mustForget atomic.Bool
}

// doubtLasts covers the time until a pool has written a failure down, and has made its next review.
const doubtLasts = 2 * time.Minute

// Doubt has a network's site read although it is idle, since a job of its has failed. It does not block.
func (r *Reviewer) Doubt(siteID uint64) { r.doubts.Store(siteID, time.Now()) }

// idleInTurn is how many sites a review reads even if they are idle, for what has happened there without a pool.
const idleInTurn = 4

// Review reads the scope. It passes over an idle site, unless that has needed attention, is doubted or has its turn.
func (r *Reviewer) Review(ctx context.Context, scope operator.Scope, viewer Viewer) (*Review, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failed == nil || r.mustForget.Swap(false) {
		r.late, r.missed, r.failed = kept{}, kept{}, kept{}
	}
	pools, err := scope.LatestPools(ctx)
	if err != nil {
		return nil, err
	}
	now, rules := time.Now(), rulesOf(pools)
	review := &Review{Pools: pools, unread: map[uint64]bool{}, viewer: viewer, completedAnywhere: rules.completed}
	review.judgesSilence = now.Sub(viewer.LastOutage) > rules.silentAfter
	review.addPools(now, scope)
	scope.Unreadable = func(place report.Place, err error) {
		review.unread[place.SiteID] = true
		review.add(siteFails(place, now, "its tables cannot be read: "+err.Error()))
	}
	for _, site := range scope.Sites {
		for _, name := range site.Sources.Names() {
			if !slices.Contains(review.sources, name) {
				review.sources = append(review.sources, name)
			}
		}
		review.unread[site.ID] = len(site.Sources) == 0 || (site.IsIdle && !rules.concernedSites[site.ID] && !r.isDoubted(now, site.ID))
	}
	for range min(idleInTurn, len(scope.Sites)) {
		r.turn++
		site := scope.Sites[r.turn%len(scope.Sites)]
		review.unread[site.ID] = len(site.Sources) == 0
	}

	toRead := scope.Where(func(site operator.Member) bool { return !review.unread[site.ID] })
	loading := toRead.Where(func(site operator.Member) bool { return !review.siteFails(site.ID) })
	late, err := r.late.read(loading, int64(rules.late), time.Minute, func(site operator.Scope) ([]Concern, error) { return readLate(ctx, site, rules.late) })
	if err != nil {
		return nil, err
	}
	missed, err := r.missed.read(toRead, int64(rules.late), time.Minute, func(site operator.Scope) ([]Concern, error) { return readMissed(ctx, site, rules.late) })
	if err != nil {
		return nil, err
	}
	failed, err := r.failed.read(toRead, rules.failures, 5*time.Minute, func(site operator.Scope) ([]Concern, error) { return readFailed(ctx, site) })
	if err != nil {
		return nil, err
	}
	review.Concerns = slices.Concat(review.Concerns, late, missed, failed)
	if err := r.addExpected(ctx, review, scope, rules); err != nil {
		return nil, err
	}
	slices.SortStableFunc(review.Concerns, func(a, b Concern) int { return slices.Index(Kinds, a.Kind) - slices.Index(Kinds, b.Kind) })
	return review, nil
}

func (r *Reviewer) isDoubted(now time.Time, siteID uint64) bool {
	at, found := r.doubts.Load(siteID)
	return found && now.Sub(at.(time.Time)) < doubtLasts
}

// Forget has the next review read all afresh.
func (r *Reviewer) Forget() { r.mustForget.Store(true) }

// add leaves out a concern that it has, as when several pools have found it.
func (r *Review) add(c Concern) {
	if !slices.ContainsFunc(r.Concerns, func(other Concern) bool { return other.SiteID == c.SiteID && other.Matter == c.Matter }) {
		r.Concerns = append(r.Concerns, c)
	}
}
