package lines

import (
	"context"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

const (
	// A full read fetches smallPage actions, or largePage once one has been slow, as it is where no index has their order.
	smallPage, largePage = 200, 2000
	slowRead             = 25 * time.Millisecond
	// Beside another line's backlog a full read passes over all that, only to find an action that someone has set to pending again.
	// The site's own runner would leave such a one until the backlog is done.
	restPerRead, restBesideBacklog = 20, 100
	// firstReadCost is the most that is believed of a line's first full read. It may pass over all the other lines' actions.
	firstReadCost = 250 * time.Millisecond
)

// actionPages is how far a line of actions has been read.
type actionPages struct {
	// last is set if more are due than the line has in hand. Those all come after it.
	last *actions.Action
	// first is the earliest that the line has had since its last full read. Until the next, a slow line is read from there.
	first *actions.Action
	// The last full read began at fullAt, and took that long. Its cost leaves out the time that any statement took.
	fullAt time.Time
	took   time.Duration
	cost   pace.Cost
	// seenID and seenDate are the highest id and the time as of the last read of any kind.
	seenID   uint64
	seenDate string
}

func (a *actionPages) noteFullRead(began time.Time, took, latency time.Duration) {
	a.fullAt, a.took, a.cost.First, a.first = began, took, firstReadCost, nil
	a.cost.Note(took - latency)
}

func (a *actionPages) hasRested(now time.Time, timesItsCost time.Duration) bool {
	return now.Sub(a.fullAt) >= timesItsCost*a.cost.Believed()
}

// restOf is how many times its own length a full read of the line is not repeated for.
func (b *Lines) restOf(l *line) time.Duration {
	if slices.ContainsFunc(b.lines, func(other *line) bool { return other != l && other.last != nil }) {
		return restBesideBacklog
	}
	return restPerRead
}

func (a *actionPages) noteFirst(read []actions.Action) {
	for _, action := range read {
		if a.first == nil || actions.CompareInIndex(action, *a.first) < 0 {
			a.first = &action
		}
	}
}

func (l *line) pageSize() int {
	if l.took > slowRead {
		return largePage
	}
	return smallPage
}

func (l *line) isRunningLow() bool { return l.last != nil && len(l.entries) < smallPage/2 }

func (r *reader) finder(p *poll) actions.Finder {
	return actions.Finder{DB: r.config.Claims.DB, Indexes: p.plan.Indexes, Rules: r.config.Parallel, Paused: r.paused[names.Actions]}
}

// readActions adds the places of Action Scheduler's own runners to others.
func (r *reader) readActions(ctx context.Context, p *poll, others map[*line][]place) error {
	if err := r.holdNewActions(ctx, p); err != nil {
		return err
	}
	if p.anyDue.Valid {
		runners, err := r.countOtherRunners(ctx, p)
		if err != nil {
			return err
		}
		main := r.lineNamed(names.Actions, "")
		others[main] = append(others[main], make([]place, runners)...)
	}
	for _, l := range r.lines {
		if l.source != names.Actions {
			continue
		}
		for _, since := range r.readsFor(p, l, len(others[l])) {
			if err := r.readLine(ctx, p, l, since); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) countOtherRunners(ctx context.Context, p *poll) (runners int, err error) {
	db := r.config.Claims.DB
	count, args := actions.OtherRunners(p.plan.Store, db.WordPress.Blog, p.began)
	err = r.query(ctx, func(ctx context.Context) error {
		_, err := db.One(ctx, "SELECT "+count, args, &runners)
		return err
	})
	return runners, err
}

// readsFor says how a line is to be read now: in full, which is the zero Since, for what has changed, or not at all.
func (r *reader) readsFor(p *poll, l *line, takenByOthers int) (reads []actions.Since) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.plan.Actions != ByKey:
		return nil
	case !p.anyDue.Valid || takenByOthers >= l.Places || pauses.HasAll(r.paused[names.Actions]):
		// What others are working through would be stale by the time that they leave us a place.
		l.replace(nil, p.began)
		l.actionPages = actionPages{took: l.took, cost: l.cost}
		return nil
	}
	needsMore := l.isRunningLow() || !l.mustReadAfter.IsZero()
	mayReadFromFirst := l.took > slowRead && l.first != nil && l.givenBackAt.Before(l.fullAt)
	if p.isFull || l.hasRested(p.began, r.restOf(l)) || (needsMore && !mayReadFromFirst) {
		return []actions.Since{{}}
	}
	if p.lastID > l.seenID {
		reads = append(reads, actions.Since{ID: l.seenID})
	}
	if actions.Date(p.began) > l.seenDate {
		reads = append(reads, actions.Since{Date: l.seenDate})
	}
	if needsMore {
		reads = append(reads, actions.Since{From: l.first})
	}
	return reads
}

func (r *reader) readLine(ctx context.Context, p *poll, l *line, since actions.Since) error {
	r.mu.Lock()
	limit := l.pageSize()
	if since.From != nil {
		since.From = l.first // the reads before this one may have moved it
	}
	r.mu.Unlock()
	var page actions.Page
	began := time.Now()
	err := r.query(ctx, func(ctx context.Context) (err error) {
		page, err = r.finder(p).Read(ctx, l.Name, p.began, since, limit)
		return err
	})
	now := time.Now()

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || r.plan.Actions != ByKey {
		return err
	}
	var entries []entry
	for _, action := range page.Actions {
		entries = append(entries, entryOf(now, action))
	}
	if isFull := since == (actions.Since{}); isFull {
		l.noteFullRead(began, now.Sub(began), p.latency)
	}
	l.noteFirst(page.Actions)
	if since.IsWhole() {
		l.replace(entries, began)
		l.last = page.Last
	} else {
		l.merge(entries, page.Last)
	}
	l.keepKnownOrder()
	l.seenID, l.seenDate = p.lastID, actions.Date(p.began)
	return nil
}

func entryOf(now time.Time, action actions.Action) entry {
	due, err := time.Parse(time.DateTime, action.Date)
	if err != nil { // old versions give "at once" as a zero date
		due = now
	}
	return entry{id: action.ID, hook: action.Hook, group: action.Group, due: due, action: &action}
}

func (l *line) merge(added []entry, last *actions.Action) {
	for _, e := range added {
		if l.indexOf(e.id) < 0 {
			l.entries = append(l.entries, e)
		}
	}
	slices.SortFunc(l.entries, func(a, b entry) int { return actions.Compare(*a.action, *b.action) })
	if last != nil && (l.last == nil || actions.Compare(*last, *l.last) < 0) {
		l.last = last
	}
}

// keepKnownOrder drops the actions ahead of which unread ones may belong, and those that we have seen end.
func (l *line) keepKnownOrder() {
	l.entries = slices.DeleteFunc(l.entries, func(e entry) bool {
		_, hasEnded := l.ended[e.id]
		isPastLast := l.last != nil && actions.Compare(*e.action, *l.last) > 0
		return hasEnded || isPastLast
	})
}
