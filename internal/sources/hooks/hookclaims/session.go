package hookclaims

import (
	"encoding/json"

	"github.com/queuety-pool/queuety-pool/internal/claims"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
)

// Session is a holder's own connection, and the one claim that it may hold. It needs no tokens, since PHP writes their results: each of its
// transactions starts from the row that its owner has, so one whose reply was lost is simply made again.
type Session struct {
	*claims.Connection
	pool uint64

	// held is the row as of the last commit that was answered, and inDoubt says that a later one was not.
	held    *Held
	inDoubt bool

	turns turns
}

// Held is a hook job that a session holds.
type Held struct {
	jobs.Candidate
	// Failure is why the job has ended, if an earlier holder has noted that.
	Failure *jobs.Failure

	line        string
	actionClaim actions.Claim // zero for an event or a sweep
	keepsClaim  bool
}

// Session opens a session whose claim is stored under owner, for a child of that pool. It connects on first use.
func (s Store) Session(owner, pool uint64) (*Session, error) {
	conn, err := claims.Connect(s.DB, "{hook_claims}", owner)
	if err != nil {
		return nil, err
	}
	return &Session{Connection: conn, pool: pool}, nil
}

// Pool is the key of the pool that the session's holder belongs to.
func (s *Session) Pool() uint64 { return s.pool }

// InDoubt reports whether a commit went unanswered, so that Advance must be called again.
func (s *Session) InDoubt() bool {
	s.Lock()
	defer s.Unlock()
	return s.inDoubt
}

// ActionClaim is the id of the held action's claim in Action Scheduler's table, or zero.
func (s *Session) ActionClaim() uint64 {
	s.Lock()
	defer s.Unlock()
	return uint64(s.held.actionClaim)
}

// lockOwnRow is nil if the owner has none.
func (s *Session) lockOwnRow() (*Held, error) {
	var held Held
	var failure []byte
	found, err := s.Conn.One(`SELECT source, `+lineOfPlace+`, job_id, hook, action_claim, keeps_action_claim, failure FROM {hook_claims} WHERE owner = ? FOR UPDATE`,
		[]any{s.Owner()}, &held.Source, &held.line, &held.ID, &held.Handler, &held.actionClaim, &held.keepsClaim, &failure)
	if !found {
		return nil, err
	}
	_ = json.Unmarshal(failure, &held.Failure) // there is seldom one
	return &held, nil
}

// update renews the claim, and sets more of its row. It is the fence of all that a holder does.
func (s *Session) update(assignments string, args ...any) error {
	return s.Transact(func() error {
		matched, err := s.Conn.Exec(`UPDATE {hook_claims} SET `+assignments+`expires_at = `+claims.LeaseEnd+` WHERE owner = ?`, append(args, s.Expiry(), s.Owner())...)
		if err != nil {
			return err
		}
		if matched == 0 {
			return jobs.ErrClaimLost
		}
		return s.Conn.Commit()
	})
}

// Renew extends the lease.
func (s *Session) Renew() error { return s.update("") }

// longestNote keeps a failure within its column, however much of it JSON must escape.
const longestNote = 8000

// NoteFailure keeps why the job has ended with the claim, for whichever pool gets to tell the site.
func (s *Session) NoteFailure(failure jobs.Failure) error {
	text, _ := json.Marshal(jobs.Failure{Message: jobs.CleanText(failure.Message, longestNote), Class: failure.Class, Duration: failure.Duration})
	return s.update("failure = ?, cancelled = FALSE, ", text)
}

// Touch shows Action Scheduler that the held action is alive. A hook job reports no progress.
func (s *Session) Touch(string) (stored bool, err error) {
	return false, s.Transact(func() error {
		if s.held == nil || s.held.actionClaim == 0 {
			return nil
		}
		if err := s.held.actionClaim.Touch(s.Conn, s.held.ID); err != nil {
			return err
		}
		return s.Conn.Commit()
	})
}

// ActionStatus is that of the held action. It is empty if that has been deleted, or freed by someone else.
func (s *Session) ActionStatus() (status string, err error) {
	err = s.Transact(func() error {
		status, err = s.held.actionClaim.Status(s.Conn, s.held.ID)
		if err != nil && !dberr.MissingTable(err) {
			return err
		}
		return s.Conn.Rollback()
	})
	return status, err
}

// UndoActionStart makes the held action pending again, if it is in progress. Only a holder that knows that nothing has run may.
func (s *Session) UndoActionStart() error {
	return s.Transact(func() error {
		if err := unlessUninstalled(s.held.actionClaim.UndoStart(s.Conn, s.held.ID)); err != nil {
			return err
		}
		return s.Conn.Commit()
	})
}

// EventIsScheduled reports whether the held event is still in the option.
func (s *Session) EventIsScheduled() (scheduled bool, err error) {
	err = s.Transact(func() error {
		option, err := cron.ReadLocked(s.Conn)
		scheduled = option.Find(s.held.ID) != nil
		if err != nil && !dberr.MissingTable(err) { // its site may have been deleted
			return err
		}
		return s.Conn.Rollback()
	})
	return scheduled, err
}

// Adopt takes over an orphan, so that this session alone may settle it. It is nil if there is nothing to take:
// a listed claim is taken only if it has not been renewed since.
func (s *Session) Adopt(orphan claims.Orphan) (held *Held, err error) {
	err = s.Transact(func() error {
		_, err := s.Conn.Exec(`UPDATE {hook_claims} SET owner = ?, pool = 0, handed_over = FALSE, expires_at = `+claims.LeaseEnd+`
			WHERE owner = ? AND expires_at = COALESCE(NULLIF(?, ''), expires_at)`, s.Owner(), s.Expiry(), orphan.Owner, orphan.Expiry)
		if err != nil {
			return err
		}
		// Reading our own row back also finds an adoption whose commit went unanswered.
		held, err = s.lockOwnRow()
		if err != nil {
			return err
		}
		if held == nil {
			return s.Conn.Rollback()
		}
		// Once this commits, no row names the old owner, and nobody could find its connections.
		if _, err := s.KillWithinTransact(orphan.Owner); err != nil && !dberr.Permanent(err) {
			return err
		}
		s.held = held
		return s.Conn.Commit()
	})
	return held, err
}
