package backlog

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/pace"
)

// A rescan finds rows that became claimable behind the cursors. It runs this often, or at
// rescanPace times its own cost if that is longer. Such a costly one waits for
// quietPace times its cost while the source's pulse shows that nothing has happened.
const (
	rescanEvery = 1250 * time.Millisecond
	rescanPace  = 19
	quietPace   = 99
	// firstRescanCost is the most that is believed of a pool's first one.
	firstRescanCost = 250 * time.Millisecond
)

// startRescan reads every stream from its start, on another connection so that probes go on.
func (r *reader) startRescan(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	due := !now.Before(r.nextRescan) || r.rescanned.Before(r.wantRescan)
	if !due || r.stopRescan != nil {
		return
	}
	read := &reading{began: now, limit: r.page}
	for _, l := range r.lanes {
		l.prune()
		for _, s := range l.streams {
			read.add(s, 0, r.frontier)
		}
	}
	cost := r.rescanCost.Believed()
	isCostly := rescanPace*cost > rescanEvery
	mayWait := isCostly && !r.rescanned.Before(r.wantRescan) && now.Sub(r.rescanBegan) < quietPace*cost
	lastPulse := r.pulse
	ctx, r.stopRescan = context.WithCancel(ctx)
	r.rescans = make(chan *reading, 1)
	go func(done chan<- *reading) {
		read.err = query(ctx, slowestRead, func(ctx context.Context) (err error) {
			if isCostly {
				read.pulse, err = r.config.Finder.Pulse(ctx, r.config.Queues)
				read.isSkipped = mayWait && read.pulse == lastPulse
				if err != nil || read.isSkipped {
					return err
				}
			}
			return r.scan(ctx, read)
		})
		done <- read
	}(r.rescans)
}

// scan makes a rescan's statements, and times the first two.
func (r *reader) scan(ctx context.Context, read *reading) (err error) {
	began := time.Now()
	read.lastID, err = r.config.Finder.LastID(ctx)
	if err != nil {
		return err
	}
	read.latency = time.Since(began)
	read.rows, err = r.config.Finder.Read(ctx, read.ranges, read.limit)
	read.took = time.Since(began) - read.latency
	if err != nil {
		return err
	}
	return r.readPauses(ctx, read.rows)
}

// endRescan stops a rescan that is running, and drops its answer.
func (r *reader) endRescan() {
	if r.stopRescan != nil {
		r.stopRescan()
		r.stopRescan, r.rescans = nil, nil
	}
}

func (r *reader) applyRescan(read *reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if read.isSkipped {
		r.nextRescan = read.began.Add(rescanEvery)
		return
	}
	r.rescanBegan, r.latency, r.pulse = read.began, read.latency, read.pulse
	r.rescanCost.Note(0)
	r.chargeRescan(read.took)
	for i, s := range read.streams {
		splitMeanwhile := len(s.span(0, 0).Not) != len(read.ranges[i].Not)
		if splitMeanwhile {
			r.nextRescan, r.pulse = read.began, "" // these rows are not all its own any more
			return
		}
	}
	r.apply(read)
	frontierAtStart := read.ranges[0].Through
	wasEmptied := read.lastID < frontierAtStart && r.frontier == frontierAtStart
	if wasEmptied {
		r.frontier = read.lastID // the table's ids may start again
		for _, s := range read.streams {
			s.reached = 0
		}
	}
	r.rescanned = read.began
	r.taken.forgetEnded()
	pace.Wake(r.changed)
}

// chargeRescan adds a read to the cost of the last rescan, and puts the next off to match.
// The time that any statement takes is not the cost of the rows.
func (r *reader) chargeRescan(took time.Duration) {
	r.rescanCost.Add(took - r.latency)
	r.nextRescan = r.rescanBegan.Add(max(rescanEvery, rescanPace*r.rescanCost.Believed()))
}
