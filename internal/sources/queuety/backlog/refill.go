package backlog

import (
	"context"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// reading is a read of some streams, and then its answer.
type reading struct {
	streams []*stream
	ranges  []jobtable.Range // one for each stream
	limit   int              // the most rows of each range
	began   time.Time

	rows [][]jobs.Candidate
	// The rest is a rescan's. Its rows took that long to read, and the last id, which costs nothing, took latency.
	took, latency time.Duration
	lastID        uint64
	// pulse is the source's from before a costly one. isSkipped says that it had not changed, so that nothing was read.
	pulse     string
	isSkipped bool
	err       error
}

func (r *reading) add(s *stream, after, through uint64) {
	r.streams, r.ranges = append(r.streams, s), append(r.ranges, s.span(after, through))
}

// planRefill reads on in the streams that the walk has run out of. Empty lanes come along, since it would come to them next.
func (r *reader) planRefill(now time.Time, v *view) *reading {
	read := &reading{began: now}
	for _, l := range r.lanes {
		for _, s := range l.streams {
			wanted := slices.Contains(v.toRefill, s) || len(l.entries) == 0
			if s.more && wanted {
				read.add(s, s.cursor, r.frontier)
			}
		}
	}
	// A walk follows each read, so a read must bring as many jobs as the walk has to go past.
	read.limit = max(r.page, len(v.held)/len(read.streams))
	return read
}

func (r *reader) refill(ctx context.Context, read *reading) error {
	err := r.slowQuery(ctx, func(ctx context.Context) (err error) {
		read.rows, err = r.config.Finder.Read(ctx, read.ranges, read.limit)
		if err != nil {
			return err
		}
		return r.readPauses(ctx, read.rows)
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
		rows, after, through := read.rows[i], read.ranges[i].After, read.ranges[i].Through
		cutShort := len(rows) == read.limit
		if cutShort {
			through = rows[len(rows)-1].ID
		}
		for _, c := range rows {
			r.keep(s, c, read.began)
		}
		s.lane.entries = slices.DeleteFunc(s.lane.entries, func(e entry) bool {
			if e.stream != s || e.ID <= after {
				return false
			}
			noLongerClaimable := e.ID <= through && e.seen.Before(read.began)
			// With the cursor set back, jobs beyond it would overtake those that lie unread between.
			beyondCursor := cutShort && e.ID > through
			return noLongerClaimable || beyondCursor
		})
		if cutShort {
			s.cursor, s.more = through, true
		} else if s.more {
			s.cursor = max(s.cursor, through)
			s.more = s.cursor < r.frontier
		}
		s.reached = max(s.reached, s.cursor)
	}
}

// keep puts a job that a read has shown to be claimable in its lane, unless we know better.
func (r *reader) keep(s *stream, c jobs.Candidate, readBegan time.Time) {
	if !r.taken.outdates(c.ID, readBegan) {
		s.lane.insert(entry{Candidate: c, stream: s, seen: readBegan})
		r.gate.Expect(time.Now(), c.Handler)
	}
}
