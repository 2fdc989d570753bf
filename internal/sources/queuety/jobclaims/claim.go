package jobclaims

import (
	"cmp"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/claims"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// Step is one commit of a holder: settle the job that it holds, claim another, or both.
type Step struct {
	// Result is for a held job, and Members for a held bundle.
	Result  *jobs.Result
	Members BundleResults

	// Offer is ascending ids. The first that is still claimable is taken, and the fields below apply to it.
	Offer []uint64
	// Followers is ascending ids to bundle with an Offer of one, as far as they may be.
	Followers  []uint64
	LogContext string
	Budgets    jobs.Budgets
	// Inspect sees the locked row and returns its rate limit, or why it is to be left.
	Inspect func(*jobs.Job) (jobs.Rate, *jobs.Deferral)
}

// Committed is what a commit did.
type Committed struct {
	// Recorded says that the result was written. It is false if the claim was lost or the row was changed.
	Recorded bool
	Claimed  *jobs.Job
	Deferred *jobs.Deferral
	// Unlogged is why the server would not take the log rows, which were then left out.
	Unlogged error

	// Bundle is set if several jobs were claimed. Claimed is then the first.
	Bundle []*jobs.Job
	// IsBroken says that some of them have been taken by another pool already, so that none may start.
	IsBroken bool
	// Gone is the followers that could not be claimed any more.
	Gone            []uint64
	recordedMembers []jobtable.Ended
}

func (c *Committed) noteUnlogged(refusal error) { c.Unlogged = cmp.Or(c.Unlogged, refusal) }

// Advance settles the held job, claims an offered one, or does both in one commit.
func (s *Session) Advance(step Step) (committed Committed, err error) {
	err = s.Transact(func() (err error) {
		if s.doubt != nil {
			wasThisStep := !s.doubt.ofRecord
			var claimMoved bool
			committed, claimMoved, err = s.resolveDoubt(step.Result)
			alreadyDone := claimMoved && wasThisStep
			if err != nil || alreadyDone {
				return err
			}
		}
		if step.Result != nil && step.Result.HandOver != 0 {
			committed, err = s.handOver(step.Result.HandOver)
		} else {
			committed, err = s.advance(step)
		}
		return err
	})
	return committed, err
}

func (s *Session) advance(step Step) (committed Committed, err error) {
	next, err := s.lockNext(step, &committed)
	if err != nil {
		return committed, err
	}
	if next == nil && s.held == nil {
		return committed, s.Conn.Rollback()
	}
	stillOurs, err := s.moveClaim(next)
	if err != nil {
		return committed, err
	}

	var ended *jobtable.Ended
	if s.held.isBundle() {
		err = s.endBundle(step.Members, &committed)
	} else if stillOurs {
		ended = &jobtable.Ended{Attempt: s.held.attempt(), Result: step.Result}
	}
	started := next.attempt()
	if err == nil && next.isBundle() {
		started, err = nil, s.startBundle(next)
	}
	if err != nil {
		return committed, err
	}
	moved, err := s.table.Move(ended, started)
	if err == nil && ended != nil {
		err = s.settleNotes(step.Result, moved)
	}
	if err != nil {
		return committed, err
	}
	committed.Recorded = moved.Recorded
	committed.noteUnlogged(moved.Unlogged)
	return committed, s.commitClaim(doubt{next: next, committed: committed})
}

// lockNext locks what the step offers, and returns the claim to make, if any. It notes what has become of the offer.
func (s *Session) lockNext(step Step, committed *Committed) (*claim, error) {
	if len(step.Followers) == 0 {
		return s.lockOne(step.Offer, step, committed)
	}
	locked, size, err := s.lockBundle(step)
	if err != nil {
		return nil, err
	}
	committed.Gone = slices.DeleteFunc(slices.Clone(step.Followers), func(id uint64) bool {
		return slices.ContainsFunc(locked, func(job *jobs.Job) bool { return job.ID == id })
	})
	switch {
	case size > 1:
		committed.Claimed, committed.Bundle = locked[0], locked[:size]
		return newBundle(committed.Bundle, step.LogContext), nil
	case len(locked) > 0:
		return s.lockOne([]uint64{locked[0].ID}, step, committed)
	}
	return s.lockOne(step.Offer, step, committed)
}

// lockOne locks the first of the jobs that can be claimed, and admits it.
func (s *Session) lockOne(ids []uint64, step Step, committed *Committed) (*claim, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	job, err := s.table.Lock(ids)
	if job == nil {
		return nil, err
	}
	job.Attempt = min(job.Attempt+1, jobs.MaxAttempts)
	if committed.Deferred, err = s.admit(job, step); committed.Deferred != nil || err != nil {
		return nil, err
	}
	committed.Claimed = job
	return &claim{Attempt: jobtable.Attempt{Job: job, LogContext: step.LogContext}, token: jobs.NewKey()}, nil
}

// moveClaim points the session's claim at the next job, or drops it. This is the fence: a result is
// written only if it reports that the held job was still ours.
func (s *Session) moveClaim(next *claim) (stillOurs bool, err error) {
	var matched int64
	switch {
	case s.held != nil && next != nil:
		matched, err = s.Conn.Exec(`UPDATE {claims} SET token = ?, job_id = ?, attempt = ?, state = ?, result = '', expires_at = `+claims.LeaseEnd+`
			WHERE `+ownRow+` AND token = ?`, next.token, next.Job.ID, next.Job.Attempt, string(next.firstState()), s.Expiry(), s.Owner(), s.held.token)
	case s.held != nil:
		matched, err = s.Conn.Exec(`DELETE FROM {claims} WHERE `+ownRow+` AND token = ?`, s.Owner(), s.held.token)
	}
	stillOurs = matched > 0
	needsNewRow := next != nil && !stillOurs
	if err == nil && needsNewRow {
		err = s.insertClaim(next.token, next.Job.ID, next.Job.Attempt, next.firstState())
	}
	return stillOurs, err
}

// settleNotes counts a refund, and drops the notes that end with the held claim.
func (s *Session) settleNotes(result *jobs.Result, moved jobtable.Moved) error {
	if moved.Recorded && result.Outcome == jobs.Released {
		if err := s.countRefund(); err != nil {
			return err
		}
	}
	if s.held.hasNotes {
		return s.dropNotes()
	}
	return nil
}

// handOver moves the held claim to a key that nobody has, and leaves the job's row as it is.
func (s *Session) handOver(when jobs.HandOver) (Committed, error) {
	if s.held == nil {
		return Committed{}, s.Conn.Rollback()
	}
	matched, err := s.Conn.Exec(`UPDATE {claims} SET owner = ?, `+claims.SetHandedOver+` WHERE `+ownRow+` AND token = ?`,
		jobs.NewKey(), when == jobs.AtOnce, s.Owner(), s.held.token)
	if err != nil {
		return Committed{}, err
	}
	committed := Committed{Recorded: matched > 0}
	return committed, s.commitClaim(doubt{committed: committed})
}
