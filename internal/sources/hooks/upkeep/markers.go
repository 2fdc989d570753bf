package upkeep

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/logonce"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

const (
	// markerLife is how long the markers of a pool that has died keep Action Scheduler's runners out.
	markerLife = 90 * time.Second
	// The pool's fitness is looked at every fitnessPoll, and the markers are written when that changes, or every refreshEvery.
	fitnessPoll, refreshEvery = time.Second, 20 * time.Second
	markerTimeout             = 2 * time.Second
)

// wish is the markers that a fit pool holds. The zero value is none.
type wish struct {
	count int
	// freesAfter is how old a marker must be for the site's cleaner to free it.
	freesAfter time.Duration
}

// markers keeps Action Scheduler's own runners out while the pool is fit.
type markers struct {
	config Config
	rows   actions.Markers

	wanted atomic.Pointer[wish]

	mu   sync.Mutex
	held wish
	// mayExist says that rows of ours may be in the table, whatever held says.
	mayExist  bool
	writtenAt time.Time
	failing   logonce.Streak
}

func newMarkers(config Config) *markers {
	m := &markers{config: config, rows: actions.Markers{DB: config.DB, Pool: config.Machine}}
	m.withdraw()
	return m
}

// want returns once the markers have been written, or that has failed.
func (m *markers) want(ctx context.Context, wanted wish) {
	m.wanted.Store(&wanted)
	m.update(ctx)
}

// withdraw leaves the write to keep, and so does not wait.
func (m *markers) withdraw() { m.wanted.Store(&wish{}) }

// keep refreshes them until ctx ends, and then drops them.
func (m *markers) keep(ctx context.Context) {
	for isLast := false; !isLast; {
		isLast = !pace.Sleep(ctx, pace.UntilBeat(fitnessPoll))
		m.update(ctx)
	}
}

func (m *markers) update(untilStop context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	target := *m.wanted.Load()
	if target.count > 0 && (untilStop.Err() != nil || !m.config.Lines.CanServe(names.Actions) || !m.config.IsFit(untilStop)) {
		target = wish{}
	}
	// The site's own runners know of no pause. So the markers stay while the pool cannot serve, and are left to lapse when it stops.
	if target.count == 0 && m.config.Lines.HasPause(names.Actions) {
		if untilStop.Err() != nil {
			return
		}
		target = cmp.Or(*m.wanted.Load(), m.held)
	}
	isFresh := time.Since(m.writtenAt) < min(refreshEvery, target.freesAfter/3)
	areGone := target.count == 0 && !m.mayExist
	areInPlace := target.count > 0 && target == m.held && isFresh
	if areGone || areInPlace {
		return
	}
	// The last write, which drops them, comes after the stop.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(untilStop), markerTimeout)
	defer cancel()
	err := m.write(ctx, target)
	if m.failing.Begins(err != nil) && dberr.Permanent(err) {
		m.config.Log.Warn("the marker that keeps Action Scheduler's own runners out cannot be written", "error", err.Error())
	}

}

func (m *markers) write(ctx context.Context, target wish) error {
	if target.count < m.held.count || target.count == 0 {
		if err := m.rows.Drop(ctx); err != nil && !dberr.MissingTable(err) {
			return err
		}
		m.held, m.mayExist = wish{}, false
	}
	if target.count == 0 {
		return nil
	}
	now := time.Now()
	if err := m.rows.DropLapsed(ctx, now.Add(-target.freesAfter)); err != nil {
		return err
	}
	// They are dated back, so that the cleaner frees them well before its usual five minutes are over.
	m.mayExist = true
	if err := m.rows.Hold(ctx, target.count, now.Add(-max(target.freesAfter-markerLife, 0))); err != nil {
		return err
	}
	m.held, m.writtenAt = target, now
	return nil
}
