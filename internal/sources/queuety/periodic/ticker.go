package periodic

import (
	"context"
	"database/sql"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/logonce"
	"github.com/queuety-pool/queuety-pool/internal/pace"
)

const (
	// lookEvery is how soon a new schedule is seen. A tick that is known is waited for exactly.
	lookEvery = time.Second
	// shortestRest is between two looks that have led to nothing, as while another pool has the due rows.
	shortestRest = 50 * time.Millisecond
)

// Ticker adds the jobs of one site's schedules. Any goroutine may use it.
type Ticker struct {
	db  *client.DB
	log *slog.Logger
	// added is called after a commit that may have added jobs.
	added func()
	wake  chan struct{}
	// awaitsJob says that a tick is due, and waits for its schedule's last job.
	awaitsJob atomic.Bool

	mu sync.Mutex
	// calmAt is when the last look began that has left nothing to do, and addedAt when a job was last added.
	calmAt, addedAt time.Time
	refusal         logonce.Reason
}

// NewTicker reads nothing yet.
func NewTicker(db *client.DB, log *slog.Logger, added func()) *Ticker {
	return &Ticker{db: db, log: log, added: added, wake: make(chan struct{}, 1)}
}

// Run makes each tick as it comes, until ctx ends. An idle one costs a statement a second, however many schedules there are.
func (t *Ticker) Run(ctx context.Context) {
	for {
		wait := t.TickDue(ctx)
		rested := time.After(min(wait, pace.UntilBeat(lookEvery)))
		if !pace.Sleep(ctx, min(wait, shortestRest)) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-t.wake:
		case <-rested:
		}
	}
}

// JobEnded has a tick that may have waited for it made at once.
func (t *Ticker) JobEnded() {
	if t.awaitsJob.Load() {
		pace.Wake(t.wake)
	}
}

// IsCalm reports whether a look that began after since has found nothing to do, and when a job was last added.
// If there has been none, it asks for one.
func (t *Ticker) IsCalm(since time.Time) (isCalm bool, addedAt time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.calmAt.Before(since) {
		pace.Wake(t.wake)
		return false, t.addedAt
	}
	return true, t.addedAt
}

// TickDue makes the ticks that are due, and returns how long it is until the next that it knows of.
func (t *Ticker) TickDue(ctx context.Context) time.Duration {
	for {
		began := time.Now()
		wait, from, err := t.look(ctx)
		var hasChanged bool
		if from != "" && err == nil {
			hasChanged, err = t.tickSome(ctx, from)
			wait = shortestRest
		}
		t.note(began, hasChanged, err)
		if err != nil {
			return lookEvery
		}
		if !hasChanged {
			return wait
		}
	}
}

// look returns the rows to work on, as the end of a statement, or else how long to wait.
func (t *Ticker) look(ctx context.Context) (wait time.Duration, from string, err error) {
	ctx, cancel := context.WithTimeout(ctx, t.db.Lease.NetworkTimeout())
	defer cancel()
	var waitMS sql.NullInt64
	var anyIsDue, anyIsOutdated bool
	_, err = t.db.One(ctx, `SELECT `+firstWait("")+`, (SELECT 1`+fromNext+` AND s.next_at <= NOW() LIMIT 1) IS NOT NULL,
		(SELECT 1`+fromOutdated+` LIMIT 1) IS NOT NULL`, nil, &waitMS, &anyIsDue, &anyIsOutdated)
	t.awaitsJob.Store(anyIsDue)
	switch {
	case waitMS.Valid && waitMS.Int64 <= 0:
		return 0, fromDue + ` ORDER BY s.next_at`, err
	case anyIsOutdated:
		return 0, fromOutdated, err
	case waitMS.Valid:
		return time.Duration(min(waitMS.Int64, lookEvery.Milliseconds())) * time.Millisecond, "", err
	}
	return lookEvery, "", err
}

// note logs only what waiting will not mend, since the backlog reports an outage.
func (t *Ticker) note(began time.Time, hasChanged bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !hasChanged {
		t.calmAt = began
	}
	var why string
	if dberr.Permanent(err) {
		why = err.Error()
	}
	if t.refusal.IsNew(why) {
		t.log.Error("the database refuses the statements on schedules, so none adds a job", "error", why)
	}
}

func (t *Ticker) noteAdded() {
	t.mu.Lock()
	t.addedAt = time.Now()
	t.mu.Unlock()
	t.added()
}
