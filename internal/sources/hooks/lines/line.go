package lines

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// sweepName stands where a sweep's hook would be shown.
const sweepName = "(the site's own runner)"

// entry is a job in its line.
type entry struct {
	id          uint64
	hook, group string
	// due may be yet to come for an event or a sweep.
	due time.Time
	// action is set for an action, and event and args for an event.
	action *actions.Action
	event  *hookjob.EventKey
	args   string
}

// line is the jobs of a hookjob.Line, in their order, and who has its places.
type line struct {
	hookjob.Line
	source  jobs.Source
	entries []entry
	// others is the places that other pools and runners had at the last poll.
	others []place
	// ended has, by id, when we saw a job end. A read that began before then may still show it.
	ended map[uint64]time.Time

	// mustReadAfter, unless it is zero, keeps the line from offering until a full read has begun after it.
	mustReadAfter time.Time
	// givenBackAt is when a job last came back unstarted.
	givenBackAt time.Time
	// It offers nothing before restsUntil, and restsFor says why.
	restsUntil time.Time
	restsFor   jobs.Reason
	// declines counts the offers in a row that a child could not get ready for.
	declines  int
	offeredAt time.Time
	// mayHaveGrown says that a job, which may have added others, has ended since then.
	mayHaveGrown bool

	actionPages
}

// place is one that is taken. Of one that Action Scheduler's own runner has, nothing is known.
type place struct {
	id   uint64
	hook string
	// since is when it was taken, or first seen.
	since time.Time
}

func newLine(source jobs.Source, terms hookjob.Line) *line {
	return &line{Line: terms, source: source, ended: map[uint64]time.Time{}}
}

// forget drops all that has been read.
func (l *line) forget() {
	l.entries, l.actionPages, l.mustReadAfter = nil, actionPages{}, time.Time{}
}

// replace takes in a full read that began then.
func (l *line) replace(entries []entry, began time.Time) {
	l.entries = entries
	l.confirm(began)
}

// confirm notes that the entries were right at that time.
func (l *line) confirm(then time.Time) {
	maps.DeleteFunc(l.ended, func(_ uint64, endedAt time.Time) bool { return endedAt.Before(then) })
	if l.mustReadAfter.Before(then) {
		l.mustReadAfter = time.Time{}
	}
}

// end keeps a job from being offered again, unless a later read shows it.
func (l *line) end(now time.Time, e entry) {
	if e.id == hookjob.SweepID {
		return
	}
	l.ended[e.id] = now
	// An event stays, since the option is read again only if it differs.
	if i := l.indexOf(e.id); i >= 0 && e.action != nil {
		l.entries = slices.Delete(l.entries, i, i+1)
	}
}

func (l *line) indexOf(id uint64) int {
	return slices.IndexFunc(l.entries, func(e entry) bool { return e.id == id })
}

func (l *line) runsHooksSingly() bool { return l.source == names.Cron && l.IsMain() }

// keepsOrder reports whether no job may start before the one ahead of it has ended.
func (l *line) keepsOrder() bool { return l.source == names.Actions && l.Places == 1 }

// firstSeen is when a poll first found that job in the place of another pool, which is now unless the last one did.
func (l *line) firstSeen(now time.Time, id uint64) time.Time {
	if i := slices.IndexFunc(l.others, func(p place) bool { return p.id == id }); i >= 0 {
		return l.others[i].since
	}
	return now
}

func (b *Lines) ownPlaces(now time.Time, l *line) (places []place) {
	for _, f := range b.flights {
		if f.line == l && f.state.HoldsPlace() && !f.isSlow(now) {
			places = append(places, place{f.entries[0].id, f.entries[0].hook, cmp.Or(f.claimedAt, now)})
		}
	}
	return places
}

func (b *Lines) restLine(l *line, why jobs.Reason, until time.Time, isBrief bool) {
	if until.After(l.restsUntil) {
		l.restsUntil, l.restsFor = until, why
	}
	if isBrief && until.After(b.retryAt) {
		b.retryAt = until
	}
	pace.Wake(b.wake) // the reader wakes the pool when it is over
}

func (b *Lines) lineOf(source jobs.Source, hook, group string) *line {
	return b.lineNamed(source, hookjob.LineOf(b.config.Parallel, source, hook, group))
}
