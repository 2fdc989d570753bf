package hookclaims

import (
	"crypto/sha256"
	"slices"
	"strconv"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/claims"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// Offer is hook jobs of one hook and line, in their order. The first that can still be claimed is taken.
type Offer struct {
	Source jobs.Source
	IDs    []uint64
	Hook   string
	// Connection is that of the PHP process which is to run it.
	Connection uint64
	hookjob.Terms
}

func (o *Offer) candidate(id uint64) jobs.Candidate {
	return jobs.Candidate{Source: o.Source, ID: id, Handler: o.Hook, Group: o.Group}
}

// Committed is what a commit did, as in source.Committed.
type Committed struct {
	Recorded bool
	Claimed  *jobs.Job
	Deferred *jobs.Deferral
}

// Advance ends the held claim, claims an offered job, or does both in one commit. Either argument may be nil.
// An action that has not begun is freed.
func (s *Session) Advance(result *jobs.Result, offer *Offer) (committed Committed, err error) {
	err = s.Transact(func() error {
		committed = Committed{Recorded: true}
		next, err := s.goOnInLine(result, offer)
		if next == nil && err == nil {
			next, committed, err = s.advanceFromRow(result, offer)
		}
		if err != nil {
			return err
		}
		s.inDoubt = true
		if err := s.Conn.Commit(); err != nil {
			return err
		}
		s.held, s.inDoubt = next, false
		if next != nil {
			committed.Claimed = &jobs.Job{Candidate: next.Candidate, Attempt: 1, MaxAttempts: 1}
		}
		return nil
	})
	return committed, err
}

// goOnInLine is the usual step on a backlog, from a completed action to the next of its line. Its first write is the fence,
// which spares it a read of the row. If anything is not as expected, it changes nothing and returns nil.
func (s *Session) goOnInLine(result *jobs.Result, offer *Offer) (*Held, error) {
	if !s.leavesNothingToFree(s.held, result) || !s.held.keepsPlaceFor(offer) {
		return nil, nil
	}
	next := &Held{Candidate: offer.candidate(offer.IDs[0]), line: s.held.line, actionClaim: s.held.actionClaim, keepsClaim: offer.Store.KeepsClaims}
	isOurs, err := s.writeRow(next)
	if err != nil || !isOurs {
		return nil, err
	}
	taken, err := next.actionClaim.Take(s.Conn, offer.IDs[:1])
	if err != nil {
		return nil, err
	}
	if taken == 0 {
		return nil, s.Conn.Rollback()
	}
	return next, nil
}

// advanceFromRow starts from what the database has, and so is right after a takeover or a commit in doubt too.
func (s *Session) advanceFromRow(result *jobs.Result, offer *Offer) (next *Held, committed Committed, err error) {
	held, err := s.lockHeld()
	if err != nil {
		return nil, committed, err
	}
	committed.Recorded = s.held != nil && (held != nil || s.inDoubt)
	if result != nil && result.HandOver != 0 {
		return nil, committed, s.handOver(result.HandOver)
	}
	next, committed.Deferred, err = s.move(held, result, offer)
	return next, committed, err
}

// leavesNothingToFree reports whether the held job is an action that has completed, and keeps the id of its claim.
func (s *Session) leavesNothingToFree(held *Held, result *jobs.Result) bool {
	// After a commit in doubt the row may already be that of the next action, which has not begun.
	hasCompleted := held != nil && !s.inDoubt && result != nil && result.Outcome == jobs.Completed
	return hasCompleted && held.keepsClaim
}

// keepsPlaceFor is true from one action to the next of its line, so that no other runner gets in between.
func (h *Held) keepsPlaceFor(offer *Offer) bool {
	return h != nil && h.actionClaim != 0 && offer != nil && offer.Store != nil && offer.Line.Name == h.line
}

// writeRow has the session's row name the job, and reports whether it has a row in that job's line.
func (s *Session) writeRow(next *Held) (isOurs bool, err error) {
	matched, err := s.Conn.Exec(`UPDATE {hook_claims} SET job_id = ?, hook = LEFT(?, 255), action_claim = ?, keeps_action_claim = ?,
		failure = NULL, cancelled = FALSE, expires_at = `+claims.LeaseEnd+` WHERE owner = ? AND line = ? AND slow = 0`,
		next.ID, jobs.CleanText(next.Handler, jobs.MaxErrorText), next.actionClaim, next.keepsClaim, s.Expiry(), s.Owner(), next.line)
	return matched > 0, err
}

// lockHeld returns what the session's row says that it holds, or nil.
func (s *Session) lockHeld() (*Held, error) {
	if s.held == nil && !s.inDoubt {
		return nil, nil
	}
	return s.lockOwnRow()
}

func (s *Session) handOver(when jobs.HandOver) error {
	_, err := s.Conn.Exec(`UPDATE {hook_claims} SET owner = ?, pool = 0, `+claims.SetHandedOver+` WHERE owner = ?`,
		jobs.NewKey(), when == jobs.AtOnce, s.Owner())
	return err
}

func (s *Session) move(held *Held, result *jobs.Result, offer *Offer) (next *Held, deferral *jobs.Deferral, err error) {
	if held != nil && held.actionClaim != 0 && !s.leavesNothingToFree(held, result) {
		if err := unlessUninstalled(held.actionClaim.Free(s.Conn, held.ID, held.keepsClaim)); err != nil {
			return nil, nil, err
		}
	}
	if err := s.settleEvent(held, result); err != nil {
		return nil, nil, err
	}
	keepsPlace := held.keepsPlaceFor(offer)
	if held != nil && !keepsPlace {
		if err := s.leave(held); err != nil {
			return nil, nil, err
		}
	}
	if offer == nil {
		return nil, nil, nil
	}

	next = &Held{Candidate: offer.candidate(offer.IDs[0]), line: offer.Line.Name}
	if keepsPlace {
		next.actionClaim = held.actionClaim
	} else if hasPlace, err := s.takePlace(offer); !hasPlace {
		return nil, &jobs.Deferral{Job: next.Candidate, Reason: hookjob.LineFull}, err
	}
	if offer.Store != nil {
		if err := s.takeAction(next, offer); err != nil {
			return nil, nil, err
		}
		if allAreGone := next.ID == 0; allAreGone {
			return nil, nil, s.leave(next)
		}
	}
	if offer.Event != nil {
		if err := s.keep(next.ID, KeptEvent{Hook: offer.Hook, Args: offer.Args}, offer.Due); err != nil {
			return nil, nil, err
		}
	}
	_, err = s.writeRow(next)
	return next, nil, err
}

func (s *Session) takeAction(next *Held, offer *Offer) (err error) {
	if next.actionClaim == 0 {
		next.actionClaim, err = actions.NewClaim(s.Conn)
		if err != nil {
			return err
		}
	}
	next.keepsClaim = offer.Store.KeepsClaims
	next.ID, err = next.actionClaim.Take(s.Conn, offer.IDs)
	return err
}

func (s *Session) leave(held *Held) error {
	if _, err := s.Conn.Exec(`DELETE FROM {hook_claims} WHERE owner = ?`, s.Owner()); err != nil || held.actionClaim == 0 {
		return err
	}
	return unlessUninstalled(held.actionClaim.Drop(s.Conn))
}

// unlessUninstalled lets a claim end although Action Scheduler's tables have been dropped.
func unlessUninstalled(err error) error {
	if dberr.MissingTable(err) {
		return nil
	}
	return err
}

// takePlace adds the session's row to the offer's line, if that has room.
func (s *Session) takePlace(offer *Offer) (taken bool, err error) {
	places, err := s.placesForPools(offer)
	if err != nil {
		return false, err
	}
	inUse, err := s.Conn.Texts(`SELECT place FROM {hook_claims} WHERE blog = ? AND source = ? AND line = ? AND slow = 0`, s.Blog, string(offer.Source), offer.Line.Name)
	if err != nil || len(inUse) >= places {
		return false, err
	}
	if mustWait, err := s.mustAwaitTurn(offer); err != nil || mustWait {
		return false, err
	}
	// In WP-Cron's main line, each hook runs singly.
	var soleHook any
	if offer.Source == names.Cron && offer.Line.IsMain() {
		soleHook = new(sha256.Sum256([]byte(hookjob.SoleName(offer.Hook))))[:]
	}
	for place := range places {
		if slices.Contains(inUse, strconv.Itoa(place)) {
			continue
		}
		_, err := s.Conn.Exec(`INSERT INTO {hook_claims} (blog, source, line, place, sole_hook, owner, pool, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?, `+claims.LeaseEnd+`)`,
			s.Blog, string(offer.Source), offer.Line.Name, place, soleHook, s.Owner(), s.pool, s.Expiry())
		if !dberr.Duplicate(err) {
			return err == nil, err
		}
	}
	return false, nil
}

// LeavePlace lets the held job's line go on beside it.
func (s *Session) LeavePlace() error {
	var lastSlow int
	err := s.Transact(func() error {
		// Only the holder of a place adds to those that have left it, so the number stays free.
		_, err := s.Conn.One(`SELECT COALESCE(MAX(other.slow), 0) FROM {hook_claims} own JOIN {hook_claims} other USING (blog, source, line, place)
			WHERE own.owner = ?`, []any{s.Owner()}, &lastSlow)
		if err != nil {
			return err
		}
		return s.Conn.Rollback()
	})
	if err != nil {
		return err
	}
	return s.update("slow = IF(slow = 0, ?, slow), sole_hook = NULL, ", lastSlow+1)
}

// placesForPools leaves out those that Action Scheduler's own runners have.
func (s *Session) placesForPools(offer *Offer) (int, error) {
	if offer.Store == nil || !offer.Line.IsMain() {
		return offer.Line.Places, nil
	}
	var others int
	count, args := actions.OtherRunners(*offer.Store, s.Blog, time.Now())
	_, err := s.Conn.One("SELECT "+count, args, &others)
	return offer.Line.Places - others, err
}
