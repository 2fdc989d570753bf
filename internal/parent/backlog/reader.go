package backlog

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

const (
	// An id that a probe skipped may belong to an open transaction, and is looked for this long.
	holePatience = 2 * time.Second
	maxHoles     = 256
	slowestRead  = 2 * time.Minute
)

// reading is the answer to a read of some streams.
type reading struct {
	streams []*stream
	ranges  []sources.Range
	limit   int // the most rows of each range
	rows    [][]jobs.Candidate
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
	// The last rescan began at rescanBegan. Its cost includes reading again what it set the cursors
	// back over, which goes on while rereading.
	rescanBegan time.Time
	rescanCost  time.Duration
	rereading   bool
	readTimeout time.Duration
	failures    int
	refused     *failedQuery // the statement that the database refuses, if it does
}

func (b *Backlog) probeInterval() time.Duration {
	return max(min(b.settings.Probe, max(b.settings.ScaleInterval, time.Second)), 5*time.Millisecond)
}

// Run keeps the backlog up to date until ctx ends. It outlasts the database.
func (b *Backlog) Run(ctx context.Context) {
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { b.readProfiles(ctx) })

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

func (b *Backlog) patience() time.Duration { return jobs.Lease(b.settings.Lease).Patience() }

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

// look does the most pressing read, and reports whether there was one.
func (r *reader) look(ctx context.Context) (bool, error) {
	now := time.Now()
	r.mu.Lock()
	limited := r.anyLimited()
	if r.wantProbe || !now.Before(r.nextProbe) || limited && !r.gate.Counted() {
		r.mu.Unlock()
		return true, r.probe(ctx, limited)
	}
	v := r.tidy(now)
	unrated := append(r.gate.Unattributed(), v.unrated...)
	hungry := r.planRead(now, &v)
	if slices.ContainsFunc(r.lanes, func(l *lane) bool { return len(l.entries) > 0 }) {
		signal(r.changed)
	}
	r.mu.Unlock()

	var err error
	switch {
	case len(unrated) > 0:
		err = r.readRates(ctx, unrated)
	case hungry != nil:
		r.rereading = slices.ContainsFunc(hungry.streams, func(s *stream) bool { return s.cursor < s.reached })
		err = r.refill(ctx, hungry)
	default:
		r.failures, r.rereading = 0, false
		return false, nil
	}
	if r.rereading {
		r.chargeRescan(time.Since(now))
	}
	return true, err
}

// anyLimited reports whether a known job is under a shared limit.
func (r *reader) anyLimited() bool {
	for _, l := range r.lanes {
		for i := range l.entries {
			if r.gate.Limited(&l.entries[i].Candidate) {
				return true
			}
		}
	}
	return false
}

// planRead returns the streams that need reading, if any.
func (r *reader) planRead(now time.Time, v *view) *reading {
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
	// A walk follows each read, so a read must bring as many jobs as the walk has to go past.
	read.limit = max(r.page, v.held/len(read.streams))
	return read
}

// slowQuery runs a read whose cost depends on the rows, and gives the next more time if it runs out.
func (r *reader) slowQuery(ctx context.Context, read func(context.Context) error) error {
	began := time.Now()
	err := query(ctx, r.readTimeout, read)
	if time.Since(began) >= r.readTimeout { // a dead connection, or a great many blocked rows
		r.readTimeout = min(2*r.readTimeout, slowestRead)
	}
	return err
}

func (r *reader) refill(ctx context.Context, read *reading) error {
	err := r.slowQuery(ctx, func(ctx context.Context) (err error) {
		read.rows, err = r.store.Read(ctx, read.ranges, read.limit)
		return err
	})
	if err != nil {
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
		full := len(rows) == read.limit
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
		s.reached = max(s.reached, s.cursor)
	}
}

// note keeps a job that a read has shown to be claimable, unless we have had it since that read began.
func (r *reader) note(s *stream, c jobs.Candidate, began time.Time) {
	if t := r.taken[c.ID]; t.holders == 0 && t.ended.Before(began) {
		s.lane.insert(entry{Candidate: c, stream: s, seen: began})
		r.gate.Expect(time.Now(), c.Handler)
	}
}
