package backlog

import (
	"context"
	"maps"
	"time"
)

// A rescan finds rows that became claimable behind the cursors. It runs this often, or at
// rescanPace times its own cost if that is longer.
const (
	rescanEvery = 1250 * time.Millisecond
	rescanPace  = 19
)

// startRescan reads every stream from its start, on another connection so that probes go on.
func (r *reader) startRescan(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if r.stopRescan != nil || now.Before(r.nextRescan) && !r.rescanned.Before(r.wantRescan) {
		return
	}
	read := &reading{began: now, limit: r.page}
	for _, l := range r.lanes {
		l.prune()
		for _, s := range l.streams {
			read.streams, read.ranges = append(read.streams, s), append(read.ranges, s.span(0, r.mark))
		}
	}
	ctx, r.stopRescan = context.WithCancel(ctx)
	r.rescans = make(chan *reading, 1)
	go func(done chan<- *reading) {
		read.err = query(ctx, slowestRead, func(ctx context.Context) (err error) {
			read.lastID, err = r.store.LastID(ctx)
			if err == nil {
				read.rows, err = r.store.Read(ctx, read.ranges, read.limit)
			}
			return err
		})
		read.took = time.Since(read.began)
		done <- read
	}(r.rescans)
}

func (r *reader) applyRescan(read *reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rescanBegan, r.rescanCost = read.began, 0
	r.chargeRescan(read.took)
	for i, s := range read.streams {
		if len(s.span(0, 0).Not) != len(read.ranges[i].Not) {
			r.nextRescan = read.began // it was split meanwhile, so these rows are not all its own
			return
		}
	}
	r.apply(read)
	if mark := read.ranges[0].Through; read.lastID < mark && r.mark == mark {
		r.mark = read.lastID // the table was emptied, and its ids may start again
		for _, s := range read.streams {
			s.reached = 0
		}
	}
	r.rescanned = read.began
	maps.DeleteFunc(r.taken, func(_ uint64, t taking) bool { return t.holders == 0 })
	signal(r.changed)
}

// chargeRescan adds to the cost of the last rescan, and puts the next off to match.
func (r *reader) chargeRescan(cost time.Duration) {
	r.rescanCost += cost
	r.nextRescan = r.rescanBegan.Add(max(rescanEvery, rescanPace*r.rescanCost))
}
