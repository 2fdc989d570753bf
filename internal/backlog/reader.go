package backlog

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/model"
)

const (
	// A rescan finds rows that became claimable behind the cursors. It runs this often, or at
	// rescanPace times its own cost if that is longer.
	rescanEvery = 1250 * time.Millisecond
	rescanPace  = 19
	// An id that a probe skipped may belong to an open transaction, and is looked for this long.
	holePatience = 2 * time.Second
	maxHoles     = 256
	slowestRead  = 2 * time.Minute
)

// reading is the answer to a read of some streams.
type reading struct {
	streams []*stream
	ranges  []model.Range
	rows    [][]model.Candidate
	began   time.Time
	took    time.Duration
	lastID  uint64
	err     error
}

// reader is the state of Run.
type reader struct {
	*Backlog
	nextProbe, nextRescan time.Time
	rescans               chan *reading
	stopRescan            context.CancelFunc // set while one runs
	readTimeout           time.Duration
	failures              int
}

func (b *Backlog) probeInterval() time.Duration {
	return max(min(b.settings.Probe, max(b.settings.ScaleInterval, time.Second)), 5*time.Millisecond)
}

// Run keeps the backlog up to date until ctx ends. It outlasts the database.
func (b *Backlog) Run(ctx context.Context) {
	r := &reader{Backlog: b, readTimeout: b.patience()}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var rescan *reading
		kick := b.kick
		if r.failures > 0 {
			kick = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-kick:
		case rescan = <-r.rescans:
		}
		if err := r.step(ctx, rescan); err != nil && ctx.Err() == nil {
			r.fail(err)
		}
		timer.Reset(min(time.Until(r.nextProbe), rescanEvery))
	}
}

func (b *Backlog) patience() time.Duration { return model.Lease(b.settings.Lease).Patience() }

func (r *reader) step(ctx context.Context, rescan *reading) error {
	if rescan != nil {
		r.stopRescan()
		r.stopRescan, r.rescans = nil, nil
		if rescan.err != nil {
			return rescan.err
		}
		r.applyRescan(rescan)
	}
	if r.Contact().IsZero() {
		if err := r.connect(ctx); err != nil {
			return err
		}
	}
	for progress := true; progress; {
		var err error
		if progress, err = r.look(ctx); err != nil {
			return err
		}
	}
	r.startRescan(ctx)
	return nil
}

// connect starts afresh, since nothing read before an outage can be trusted after it.
func (r *reader) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.patience())
	defer cancel()
	mark, err := r.store.LastID(ctx)
	if err != nil {
		return err
	}
	if r.failures > 0 {
		r.log(model.Info, "the database is back")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.lanes {
		l.entries, l.streams = nil, []*stream{{lane: l, more: true}}
	}
	r.mark, r.contact, r.nextRescan = mark, time.Now(), time.Now().Add(rescanEvery)
	signal(r.changed)
	return nil
}

func (r *reader) fail(err error) {
	r.observer.DatabaseError()
	if r.failures == 0 {
		r.log(model.Warn, "the database does not answer; waiting for it", "error", err.Error())
	}
	r.failures++
	if r.stopRescan != nil {
		r.stopRescan()
		r.stopRescan, r.rescans = nil, nil
	}
	r.nextProbe = time.Now().Add(min(time.Duration(r.failures-1)*100*time.Millisecond, time.Second))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.contact = time.Time{}
	signal(r.changed)
}

// look does the most pressing read, and reports whether there was one.
func (r *reader) look(ctx context.Context) (bool, error) {
	now := time.Now()
	r.mu.Lock()
	limited, unprofiled := r.survey(now)
	probe := r.wantProbe || !now.Before(r.nextProbe) || limited && !r.gate.Counted()
	var hungry *reading
	if !probe && unprofiled == nil {
		hungry = r.planRead(now)
	}
	if !probe && unprofiled == nil && slices.ContainsFunc(r.lanes, func(l *lane) bool { return len(l.entries) > 0 }) {
		signal(r.changed)
	}
	r.mu.Unlock()

	switch {
	case unprofiled != nil:
		return true, r.loadProfile(ctx, *unprofiled)
	case probe:
		return true, r.probe(ctx, limited)
	case hungry != nil:
		return true, r.refill(ctx, hungry)
	}
	r.failures = 0
	return false, nil
}

// survey reports whether a known job is under a shared limit, and names a handler whose profile is due.
func (r *reader) survey(now time.Time) (limited bool, unprofiled *string) {
	for _, l := range r.lanes {
		for i := range l.entries {
			e := &l.entries[i]
			limited = limited || r.gate.Limited(&e.Candidate)
			if unprofiled == nil && (i == 0 || e.Handler != l.entries[i-1].Handler) && r.gate.NeedsProfile(now, e.Handler) {
				unprofiled = new(e.Handler)
			}
		}
	}
	return limited, unprofiled
}

func (r *reader) loadProfile(ctx context.Context, handler string) error {
	ctx, cancel := context.WithTimeout(ctx, r.patience())
	defer cancel()
	profile, err := r.store.Profile(ctx, handler, r.settings.ProfileWindow)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gate.SetProfile(time.Now(), handler, profile) // even if empty: a profile that cannot be read blocks nothing
	return err
}

// planRead gives crowds of held jobs their own streams, and returns the streams that need reading, if any.
func (r *reader) planRead(now time.Time) *reading {
	v := r.walk(now, r.lowWater)
	for key, count := range v.held {
		if count >= splitAt && !key.stream.selects(key.filter) && len(key.stream.lane.streams) < maxStreams {
			key.stream.split(key.filter)
			return r.planRead(now)
		}
	}
	if len(v.hungry) == 0 {
		if r.rescanned.IsZero() && !v.unread {
			r.rescanned = r.contact // the first reads were from the start
			signal(r.changed)
		}
		return nil
	}
	read := &reading{began: now}
	for _, l := range r.lanes {
		for _, s := range l.streams {
			if s.more && (slices.Contains(v.hungry, s) || len(l.entries) == 0) {
				read.streams, read.ranges = append(read.streams, s), append(read.ranges, s.span(s.cursor, r.mark))
			}
		}
	}
	return read
}

func (r *reader) refill(ctx context.Context, read *reading) (err error) {
	ctx, cancel := context.WithTimeout(ctx, r.readTimeout)
	defer cancel()
	if read.rows, err = r.store.Read(ctx, read.ranges, r.page); err != nil {
		if ctx.Err() != nil { // a dead connection, or a great many blocked rows
			r.readTimeout = min(2*r.readTimeout, slowestRead)
		}
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.apply(read)
	return nil
}

// apply puts what was read in place of what was known of the same ids.
func (r *reader) apply(read *reading) {
	for i, s := range read.streams {
		rows, through := read.rows[i], read.ranges[i].Through
		full := len(rows) == r.page
		if full {
			through = rows[len(rows)-1].ID
		}
		for _, c := range rows {
			r.note(s, c, read.began)
		}
		after := read.ranges[i].After
		s.lane.entries = slices.DeleteFunc(s.lane.entries, func(e entry) bool {
			return e.stream == s && e.ID > after && (e.ID <= through && e.seen.Before(read.began) || full && e.ID > through)
		})
		if full {
			s.cursor, s.more = through, true
		} else if s.more {
			s.cursor = max(s.cursor, through)
			s.more = s.cursor < r.mark
		}
	}
}

// note keeps a job that a read has shown to be claimable, unless we have had it since that read began.
func (r *reader) note(s *stream, c model.Candidate, began time.Time) {
	if t := r.taken[c.ID]; t.holders == 0 && t.ended.Before(began) {
		s.lane.insert(entry{Candidate: c, stream: s, seen: began})
	}
}

// startRescan reads every stream from its start, on another connection so that probes go on.
func (r *reader) startRescan(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if r.stopRescan != nil || now.Before(r.nextRescan) && !r.rescanned.Before(r.wantRescan) {
		return
	}
	read := &reading{began: now}
	for _, l := range r.lanes {
		l.prune()
		for _, s := range l.streams {
			read.streams, read.ranges = append(read.streams, s), append(read.ranges, s.span(0, r.mark))
		}
	}
	ctx, r.stopRescan = context.WithTimeout(ctx, slowestRead)
	r.rescans = make(chan *reading, 1)
	go func(done chan<- *reading) {
		if read.lastID, read.err = r.store.LastID(ctx); read.err == nil {
			read.rows, read.err = r.store.Read(ctx, read.ranges, r.page)
		}
		read.took = time.Since(read.began)
		done <- read
	}(r.rescans)
}

func (r *reader) applyRescan(read *reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nextRescan = read.began.Add(max(rescanEvery, rescanPace*read.took))
	for i, s := range read.streams {
		if len(s.span(0, 0).Not) != len(read.ranges[i].Not) {
			r.nextRescan = read.began // it was split meanwhile, so these rows are not all its own
			return
		}
	}
	r.apply(read)
	if mark := read.ranges[0].Through; read.lastID < mark && r.mark == mark {
		r.mark = read.lastID // the table was emptied, and its ids may start again
	}
	r.rescanned = read.began
	maps.DeleteFunc(r.taken, func(_ uint64, t taking) bool { return t.holders == 0 })
	signal(r.changed)
}
