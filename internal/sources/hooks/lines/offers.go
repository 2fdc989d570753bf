package lines

import (
	"maps"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/holds"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

const (
	defaultTimeout = time.Hour
	// afterLostPlace is how long a line waits once a child has found it full.
	afterLostPlace = 20 * time.Millisecond
	// A line whose offers are declined waits twice as long each time. A flush waits out the first few.
	firstDeclinePause, longestDeclinePause = 10 * time.Millisecond, 5 * time.Second
	briefDeclines                          = 4
	// backlogLength is how many due jobs make it worth booting the next process ahead. New jobs could not use that.
	backlogLength = 16
	// eventIsSlowAfter is the least time for which an event keeps its hook to itself, whatever the site's lock allows.
	eventIsSlowAfter = 5 * time.Minute
)

// Boot names the kind of PHP process that runs actions and events.
const Boot = "hooks"

// flight is what the lines keep of an open offer.
type flight struct {
	line *line
	// entries is the jobs that it names. The first is the one that it stands for.
	entries []entry
	// state is the offer's, for the reader.
	state     source.OfferState
	claimedAt time.Time
	// slowAfter is that of its terms.
	slowAfter time.Duration
}

func (f *flight) isSlow(now time.Time) bool {
	return f.slowAfter > 0 && !f.claimedAt.IsZero() && now.Sub(f.claimedAt) > f.slowAfter
}

// Take returns the source's next job that may start, or nil.
func (b *Lines) Take(now time.Time, name jobs.Source) *source.Offer {
	b.mu.Lock()
	defer b.mu.Unlock()
	l, position := b.next(now, name)
	if l == nil {
		return nil
	}
	l.offeredAt, l.mayHaveGrown = now, false
	f := &flight{line: l, entries: b.runFrom(now, l, position)}
	terms := b.termsOf(now, f)
	offer := &source.Offer{Source: name, Handler: f.entries[0].hook, Terms: terms, Frugal: !b.hasBacklog(now), Boot: Boot}
	offer.StoredBy, offer.InstallsUpdates = terms.StoredBy, hookjob.InstallsUpdates(offer.Handler)
	f.slowAfter = terms.SlowAfter
	b.boots.noteOffer(now, terms.BootedAfter.Time())
	delete(b.idleProcesses, terms.StoredBy)
	delete(b.waitingSince, name)
	for _, e := range f.entries {
		offer.IDs = append(offer.IDs, e.id)
	}
	b.flights[offer] = f
	return offer
}

func (b *Lines) hasBacklog(now time.Time) bool {
	return slices.ContainsFunc(b.lines, func(l *line) bool {
		return len(l.entries) > backlogLength && !l.entries[backlogLength].due.After(now)
	})
}

// IsRunning reports whether an offer of the source is open.
func (b *Lines) IsRunning(name jobs.Source) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for offer := range b.flights {
		if offer.Source == name {
			return true
		}
	}
	return false
}

// next takes the source's lines in turn, so that a long one keeps no other waiting.
func (b *Lines) next(now time.Time, name jobs.Source) (next *line, position int) {
	for _, l := range b.lines {
		comesLater := next != nil && !l.offeredAt.Before(next.offeredAt)
		if l.source != name || comesLater {
			continue
		}
		if positions := b.startable(now, l, 1); len(positions) > 0 {
			next, position = l, positions[0]
		}
	}
	return next, position
}

// runFrom is the job at that position, and the actions right behind it that a child could take on the same terms.
func (b *Lines) runFrom(now time.Time, l *line, position int) []entry {
	first := l.entries[position]
	hasStrikes := func(e entry) bool { return b.strikes[jobs.Ref{Source: l.source, ID: e.id}] != nil }
	run := []entry{first}
	if first.action == nil || hasStrikes(first) {
		return run
	}
	state := b.arrivals.stateOf(now, first)
	for _, e := range l.entries[position+1:] {
		isAlike := e.hook == first.hook && e.group == first.group && !hasStrikes(e)
		if len(run) == jobs.MaxOffer || !isAlike || b.arrivals.stateOf(now, e) != state {
			break
		}
		if b.isAvailable(now, l, e) {
			run = append(run, e)
		}
	}
	return run
}

func (b *Lines) termsOf(now time.Time, f *flight) *hookjob.Terms {
	first := f.entries[0]
	terms := &hookjob.Terms{
		Line: f.line.Line, Group: first.group, Timeout: b.timeoutOf(first), Event: first.event, Replaces: b.plan.replaces(),
	}
	if first.id == hookjob.SweepID {
		return terms
	}
	state := b.arrivals.stateOf(now, first)
	terms.StoredBy = state.StoredBy
	if state.IsFree() {
		terms.BootedAfter = jobs.InstantOf(state.FreeSince)
	}
	terms.Late, terms.SlowAfter = max(now.Sub(first.due), 0), b.slowAfter(f.line, first)
	terms.TakesCronLock = b.config.TakesCronLock && first.event != nil
	if first.event != nil {
		terms.Due = first.due
	}
	if f.line.runsHooksSingly() {
		// The claim then fails beside an event that another pool has begun since the last poll.
		terms.Line.Places = len(b.walk(now, f.line).taken) + 1
		terms.AloneFor = b.plan.CronLockTimeout
	}
	if len(first.args) <= hookjob.LongestArgs {
		terms.Args = []byte(first.args)
	}
	if first.action != nil {
		terms.Store = new(b.plan.Store)
		terms.LastTry = b.strikes[jobs.Ref{Source: names.Actions, ID: first.id}].isLastTry()
	}
	return terms
}

// slowAfter is zero in the line of a rule, whose limit the operator has set.
func (b *Lines) slowAfter(l *line, e entry) time.Duration {
	switch {
	case !l.IsMain() || hookjob.IsUpdateHook(e.hook):
		return 0
	case e.action != nil:
		return b.plan.ActionIsSlowAfter
	}
	return max(b.plan.CronLockTimeout, eventIsSlowAfter)
}

func (b *Lines) timeoutOf(e entry) time.Duration {
	rule, hasRule := b.config.Timeouts.For(e.hook, e.group)
	switch {
	case hookjob.InstallsUpdates(e.hook) && rule.Name != e.hook: // a pattern is not taken to mean it
		return 0
	case hasRule:
		return rule.Value
	}
	return defaultTimeout
}

// Apply takes in a move of one of its offers.
func (b *Lines) Apply(now time.Time, offer *source.Offer, move source.Move) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f := b.flights[offer]
	f.state = move.To
	if move.To == source.Closed {
		delete(b.flights, offer)
	}
	l := f.line
	switch event := move.On.(type) {
	case source.Claimed:
		// Those before it were gone.
		position := max(slices.IndexFunc(f.entries, func(e entry) bool { return e.id == event.Job.ID }), 0)
		b.endAll(now, l, f.entries[:position])
		f.entries, l.declines = f.entries[position:position+1], 0
		b.noteClaim(now, f, event.Boot)
	case source.Returned:
		b.noteIdleProcess(now, event.Connection)
	case source.Deferred:
		b.config.Observer.Deferred(event.Reason)
		b.restLine(l, hookjob.LineFull, now.Add(afterLostPlace), true)
	case source.Declined:
		wait := pace.Doubled(firstDeclinePause, l.declines, longestDeclinePause)
		l.declines++
		b.restLine(l, hookjob.Setback, now.Add(wait), l.declines <= briefDeclines)
	case source.Gone:
		b.endAll(now, l, f.entries)
		b.readAgain(now, l)
	case source.Settled:
		b.endAll(now, l, f.entries)
	}
}

func (b *Lines) noteClaim(now time.Time, f *flight, boot time.Duration) {
	f.claimedAt = now
	if boot > 0 {
		b.boots.noteBoot(now, boot)
	}
	if f.entries[0].event != nil {
		b.exposedAt = now
	}
	if b.boots.isInSpell(now) {
		pace.Wake(b.timesChanged)
	}
}

func (b *Lines) noteIdleProcess(now time.Time, connection uint64) {
	if _, isKnown := b.idleProcesses[connection]; !isKnown {
		maps.DeleteFunc(b.idleProcesses, func(_ uint64, since time.Time) bool { return now.Sub(since) > holds.Longest })
	}
	if connection != 0 {
		b.idleProcesses[connection] = now
	}
}

func (b *Lines) endAll(now time.Time, l *line, entries []entry) {
	for _, e := range entries {
		l.end(now, e)
	}
	if l.isRunningLow() {
		pace.Wake(b.wake)
	}
}

func (b *Lines) readAgain(now time.Time, l *line) {
	if b.plan.WayOf(l.source) == ByKey {
		l.mustReadAfter = now
		pace.Wake(b.wake)
	}
}
