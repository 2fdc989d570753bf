package parent

import (
	"cmp"
	"errors"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/pool"
	"github.com/queuety-pool/queuety-pool/signals"
)

// This file says how long a pool stays under a host, and how many workers it asks for.

const (
	// unfitAfter is how long a pool waits for its site or its database, before it leaves that to the host.
	unfitAfter = 3 * time.Second
	// settlesWithin is how long it keeps its worker for a job that may be about to start.
	settlesWithin = 3 * time.Second
	// longestStrays is how long it stays for a process that a job has left running, which would end with the pool.
	longestStrays = time.Hour
)

// stay is what that goes by.
type stay struct {
	// startedAt is when the pool was first ready, unfitSince from when it has not been, and askedAt when it first had no reason to stay.
	startedAt, unfitSince, askedAt time.Time
	// hadStrays is what the process table has shown at searchedAt.
	hadStrays  bool
	searchedAt time.Time

	// quietAt is that of link.Report.
	isLeaving bool
	quietAt   time.Time
	failure   error
}

func (t *tenancy) leave(quietAt time.Time, failure error) {
	if !t.isLeaving {
		t.isLeaving, t.quietAt, t.failure = true, quietAt, failure
		t.intents <- signals.Drain
	}
}

func (t *tenancy) judge(now time.Time, s *supervisor, status pool.Status, order link.Order, workedAt time.Time) (phase link.Phase, wants int) {
	t.leaveIfUnfit(now, s, status)
	if t.isLeaving || status.Exits {
		return link.Leaving, status.Busy
	}
	isReady := status.IsFit() && status.Unready != pool.Starting
	if t.startedAt.IsZero() && isReady {
		t.startedAt = now
	}
	phase, wants = t.phaseOf(now, s, status, order, workedAt)
	if phase != link.Idle {
		t.askedAt = time.Time{}
	}
	switch {
	case phase != link.Idle && order.Leave:
		t.leave(time.Time{}, nil)
	case phase == link.Idle && (order.Leave || now.Sub(workedAt) >= order.Linger):
		t.askedAt = cmp.Or(t.askedAt, now)
		if s.sites.Exhausted(now, t.askedAt) {
			t.leave(t.askedAt, nil)
		}
	}
	return phase, wants
}

func (t *tenancy) phaseOf(now time.Time, s *supervisor, status pool.Status, order link.Order, workedAt time.Time) (phase link.Phase, wants int) {
	wants = min(status.Busy+*cmp.Or(status.Startable, new(int)), status.Max)
	switch {
	case t.startedAt.IsZero():
		return link.Starting, 1
	case wants > 0 || now.Before(order.Due):
		return link.Working, max(wants, 1)
	}
	if isBeingRead := !t.askedAt.IsZero() && now.Sub(t.askedAt) < settlesWithin; isBeingRead && !status.ActiveAt.After(t.askedAt) {
		return link.Idle, 0
	}
	isExhausted := s.sites.Exhausted(now, status.ActiveAt)
	lately := now.Add(-settlesWithin)
	switch {
	case !isExhausted && (t.startedAt.After(lately) || workedAt.After(lately) || order.Due.After(lately)):
		return link.Working, 1
	case !isExhausted, s.background.Working(), s.sites.NeedsPool(), len(s.sites.Waits(now)) > 0, t.hasStrays(now, workedAt):
		return link.Waiting, 0
	}
	return link.Idle, 0
}

// leaveIfUnfit lets running jobs go on, since a drain would have their workers give up on a database that comes back.
func (t *tenancy) leaveIfUnfit(now time.Time, s *supervisor, status pool.Status) {
	var why error
	if failing := s.failingSites(&status, 0); len(failing) > 0 && s.network == nil {
		why = &php.BootError{Message: failing[0].Failure, InMaintenance: failing[0].IsUpdating}
	} else if !status.IsFit() && !status.Exits {
		why = errors.New(status.Unready)
	}
	if why == nil || status.Busy > 0 {
		t.unfitSince = time.Time{}
		return
	}
	if t.unfitSince = cmp.Or(t.unfitSince, now); now.Sub(t.unfitSince) >= unfitAfter {
		t.leave(time.Time{}, why)
	}
}

func (t *tenancy) hasStrays(now, workedAt time.Time) bool {
	if now.Sub(workedAt) > longestStrays {
		return false
	}
	if now.Sub(t.searchedAt) > time.Second || t.searchedAt.Before(workedAt) {
		t.hadStrays, t.searchedAt = proc.HasStrays(php.Label), now
	}
	return t.hadStrays
}
