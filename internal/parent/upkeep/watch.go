package upkeep

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/store"
)

// watch finds the claims whose holders could have renewed them and have not. It goes by its own
// clock and not the database's, and counts only the time in which it could have written them itself.
type watch struct {
	*Upkeep
	queues []string
	// patience is how long a claim must be seen unrenewed.
	patience func(store.Orphan) time.Duration

	suspects map[uint64]*suspect // by owner
	lookedAt time.Time

	adopting sync.WaitGroup
	settled  atomic.Int64
	failure  atomic.Pointer[error]
}

// suspect is a claim as it was first seen, and for how long it has been seen so.
type suspect struct {
	store.Orphan
	unrenewed time.Duration
	// alive says that its owner has been seen to renew it.
	alive bool
}

// slowLook is the least time for which a lock makes a worker's statement wait. A look that took as
// long may have waited for one, and counts for nothing.
const slowLook = time.Second

// leaseOf is our own lease, or the holder's where that shows to be longer.
func (u *Upkeep) leaseOf(claim store.Orphan) time.Duration {
	return max(u.lease().Expiry(), claim.Left)
}

// forget starts every count again, so that holders who could not write get a whole lease for their results.
func (w *watch) forget() { w.suspects = nil }

// recover looks once, and begins to settle what is due.
func (w *watch) recover(ctx context.Context) error {
	orphans, err := w.look(ctx)
	if err != nil {
		w.forget()
		return err
	}
	w.adoptAll(ctx, orphans)
	return nil
}

func (w *watch) look(ctx context.Context) (orphans []store.Orphan, err error) {
	ctx, cancel := context.WithTimeout(ctx, w.lease().Patience())
	defer cancel()
	began := time.Now()
	claims, err := w.Store.Claims(ctx, w.queues, w.Site != nil)
	if err != nil {
		return nil, err
	}
	if unchanged := w.compare(claims); len(unchanged) > 0 {
		renewable, err := w.Store.Renewable(ctx, unchanged)
		if err != nil {
			return nil, err
		}
		for _, owner := range renewable {
			if time.Since(began) < slowLook {
				w.suspects[owner].unrenewed += min(began.Sub(w.lookedAt), 2*w.lease().Renew())
			}
		}
	}
	w.lookedAt = began
	for _, s := range w.suspects {
		if s.HandedOver || s.unrenewed >= w.patience(s.Orphan) {
			orphans = append(orphans, s.Orphan)
		}
	}
	stale, err := w.Store.StaleRows(ctx, w.queues, w.Site != nil, w.Settings.StaleTimeout)
	return append(orphans, stale...), err
}

// compare makes the claims the suspects, and returns the owners of those that have not changed since the last look.
func (w *watch) compare(claims []store.Orphan) (unchanged []uint64) {
	before := w.suspects
	w.suspects = make(map[uint64]*suspect, len(claims))
	for _, claim := range claims {
		known := before[claim.Owner]
		if known != nil && known.Token == claim.Token && known.Expiry == claim.Expiry {
			w.suspects[claim.Owner], unchanged = known, append(unchanged, claim.Owner)
		} else {
			w.suspects[claim.Owner] = &suspect{Orphan: claim, alive: known != nil}
		}
	}
	return unchanged
}

// adoptAll returns once the last has been begun. Another pool, or an earlier look, may have been quicker.
func (w *watch) adoptAll(ctx context.Context, orphans []store.Orphan) {
	for _, orphan := range orphans {
		leave, err := w.adoptions.enter(ctx)
		if err != nil {
			return
		}
		end, allowed := w.begin()
		if !allowed {
			leave()
			return
		}
		w.adopting.Go(func() {
			defer end()
			defer leave()
			finished, err := w.settleOthers(orphan)
			if err != nil {
				w.failure.Store(&err)
			}
			if finished != nil {
				w.settled.Add(1)
				w.Observer.Finished(*finished)
			}
		})
	}
}

// FinishHandedOver begins to finish the jobs that a pool has left for the next, and recovers nothing else.
func (u *Upkeep) FinishHandedOver() {
	end, allowed := u.begin()
	if !allowed {
		return
	}
	go func() {
		defer end()
		ctx, cancel := context.WithTimeout(u.running, u.lease().Patience())
		defer cancel()
		claims, _ := u.Store.Claims(ctx, u.Settings.Queues, u.Site != nil) // the backlog reports a database that fails
		claims = slices.DeleteFunc(claims, func(claim store.Orphan) bool { return !claim.HandedOver })
		(&watch{Upkeep: u}).adoptAll(u.running, claims)
	}()
}

// briefWatch is more than two renewals of any lease.
const briefWatch = 2500 * time.Millisecond

// RecoverNow settles the stale rows and the expired claims of the queues, or of all. It watches those
// claims for a moment first, since a step of the clock or a dump's locks make healthy ones look expired.
func (u *Upkeep) RecoverNow(ctx context.Context, queues []string) (settled int, err error) {
	w := &watch{Upkeep: u, queues: queues, patience: func(claim store.Orphan) time.Duration {
		if claim.Left >= 0 {
			return math.MaxInt64
		}
		return briefWatch
	}}
	for giveUp := time.Now().Add(u.lease().Expiry() + briefWatch); ; {
		before := w.settled.Load()
		err = w.recover(ctx)
		w.adopting.Wait()
		if failure := w.failure.Load(); failure != nil {
			err = *failure
		}
		progressed := w.settled.Load() > before
		if err != nil || (!progressed && (!w.watchesExpired() || time.Now().After(giveUp))) {
			return int(w.settled.Load()), err
		}
		if !progressed {
			time.Sleep(u.lease().Renew() / 4)
		}
	}
}

func (w *watch) watchesExpired() bool {
	for _, s := range w.suspects {
		if s.Left < 0 && !s.alive {
			return true
		}
	}
	return false
}
