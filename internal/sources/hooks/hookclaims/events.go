package hookclaims

import (
	"cmp"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// This file keeps what WordPress forgets of an event as that starts, so that a failed one can be shown and retried.

// KeptEvent is such a row.
type KeptEvent struct {
	Hook string
	// Args is serialized. It is nil if they were too long to keep.
	Args []byte
	// EarlierAttempts counts the failed events that this one retries.
	EarlierAttempts int
	// RetryAt is the Unix time of its own retry, or zero.
	RetryAt int64
}

// Fields is for a row of KeptColumns.
func (e *KeptEvent) Fields() []any { return []any{&e.Hook, &e.Args, &e.EarlierAttempts, &e.RetryAt} }

// KeptColumns is what a KeptEvent is read from. KeptRow takes the site's id and the event's.
const (
	KeptColumns = `hook, args, earlier_attempts, COALESCE(UNIX_TIMESTAMP(retry_at), 0)`
	KeptRow     = ` FROM {hook_events} WHERE blog = ? AND job_id = ?`
)

// KeepEvent is the statement that adds a row, and its arguments. One that is there keeps its count of attempts.
func KeepEvent(blog, id uint64, event KeptEvent, due time.Time) (statement string, args []any) {
	return `INSERT INTO {hook_events} (blog, job_id, hook, args, readable_args, due_at, started_at, earlier_attempts) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
		ON DUPLICATE KEY UPDATE started_at = VALUES(started_at), retry_at = NULL`,
		[]any{blog, id, []byte(event.Hook), event.Args, cron.Readable(string(event.Args)), actions.Date(due), actions.Date(time.Now()), event.EarlierAttempts}
}

func (s *Session) keep(id uint64, event KeptEvent, due time.Time) error {
	statement, args := KeepEvent(s.Blog, id, event, due)
	_, err := s.Conn.Exec(statement, args...)
	return err
}

// settleEvent deletes the row, unless that is of a failure or of a retry that is yet to run.
// A claim that ends without a run may be of an event that has just failed under another pool.
func (s *Session) settleEvent(held *Held, result *jobs.Result) (err error) {
	switch {
	case held == nil || held.Source != names.Cron || result == nil:
	case result.Outcome == jobs.Buried:
		_, err = s.Conn.Exec(`UPDATE {hook_events} SET has_failed = TRUE WHERE blog = ? AND job_id = ?`, s.Blog, held.ID)
	default:
		_, err = s.Conn.Exec(`DELETE`+KeptRow+` AND (? OR (earlier_attempts = 0 AND NOT has_failed))`, s.Blog, held.ID, result.Outcome.Spent())
	}
	return err
}

// Tries is how often the held job has been begun, and the group of an action. It is zero for a job that cannot run again.
func (s *Session) Tries() (attempts int, group string, err error) {
	err = s.Transact(func() error {
		var event KeptEvent
		if s.held.Source == names.Actions {
			attempts, group, err = actions.Tries(s.Conn, s.held.ID)
		} else if _, err = s.Conn.One(`SELECT `+KeptColumns+KeptRow, []any{s.Blog, s.held.ID}, event.Fields()...); event.Args != nil {
			attempts = event.EarlierAttempts + 1
		}
		return cmp.Or(unlessUninstalled(err), s.Conn.Rollback())
	})
	return attempts, group, err
}

// PlanRetry notes that the held event is to run again from then on, and returns what to schedule. Its answer stays
// the same for whoever holds the claim next, so a holder that dies on the way adds no second retry.
func (s *Session) PlanRetry(from time.Time) (key hookjob.EventKey, args []byte, err error) {
	err = s.Transact(func() error {
		var event KeptEvent
		if _, err := s.Conn.One(`SELECT `+KeptColumns+KeptRow+` FOR UPDATE`, []any{s.Blog, s.held.ID}, event.Fields()...); err != nil {
			return err
		}
		if event.RetryAt == 0 {
			if err := s.noteRetry(&event, from); err != nil {
				return err
			}
		}
		key, args = cron.KeyOf(time.Unix(event.RetryAt, 0), event.Hook, event.Args), event.Args
		return s.Conn.Commit()
	})
	return key, args, err
}

func (s *Session) noteRetry(event *KeptEvent, from time.Time) error {
	option, err := cron.ReadLocked(s.Conn)
	if err != nil {
		return err
	}
	option.Events = append(option.Events, cron.Event{ID: s.held.ID}) // without a backoff, it could get its own id again
	at := option.FreeTime(from, event.Hook, event.Args)
	// The next run of its series is the retry, if that comes first.
	if series := option.SeriesOf(event.Hook, event.Args); series != nil && !series.Due.After(at) {
		at = series.Due
	}
	event.RetryAt = at.Unix()
	if _, err := s.Conn.Exec(`UPDATE {hook_events} SET retry_at = ? WHERE blog = ? AND job_id = ?`, actions.Date(at), s.Blog, s.held.ID); err != nil {
		return err
	}
	retry := KeptEvent{Hook: event.Hook, Args: event.Args, EarlierAttempts: event.EarlierAttempts + 1}
	return s.keep(cron.IDOf(cron.KeyOf(at, event.Hook, event.Args)), retry, at)
}
