package store

import (
	"strconv"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

var (
	selectJob = `SELECT ` + candidateColumns + `, j.attempts, j.max_attempts, j.step_index, COALESCE(j.depends_on, 0),
		j.available_at, j.created_at, GREATEST(COALESCE(TIMESTAMPDIFF(SECOND, j.available_at, NOW()), 0), 0),
		LENGTH(j.payload), IF(LENGTH(j.payload) > ` + strconv.Itoa(jobs.MaxPayload) + `, '', j.payload)
		FROM {jobs} j FORCE INDEX (PRIMARY) WHERE `
	lockDue, lockClaimable = newLocker(due + ` AND ` + unclaimed + unpaused), newLocker(unblocked + unpaused)
)

// locker locks the job of an offer that meets a condition. A worker never waits for the next job's
// row, so it cannot deadlock with one that settles it.
type locker struct{ only, firstOf string }

func newLocker(condition string) locker {
	return locker{
		only:    selectJob + `j.id = ? AND ` + condition + ` FOR UPDATE SKIP LOCKED`,
		firstOf: selectJob + `j.id IN (` + placeholders(sources.MaxOffer) + `) AND ` + condition + ` ORDER BY j.id LIMIT 1 FOR UPDATE SKIP LOCKED`,
	}
}

func (l locker) lock(s *Session, offer []uint64) (*jobs.Job, error) {
	if len(offer) == 1 {
		return s.readJob(l.only, offer[0])
	}
	args := make([]any, sources.MaxOffer)
	for i := range args {
		args[i] = offer[min(i, len(offer)-1)]
	}
	return s.readJob(l.firstOf, args...)
}

// lockOffered leaves out the subqueries for dependencies and workflows, which cost as much as the
// rest of the statement, for as long as it meets jobs that have neither.
func (s *Session) lockOffered(offer []uint64) (job *jobs.Job, err error) {
	entangled := func() bool { return job != nil && (job.DependsOn != 0 || job.WorkflowID != 0) }
	if !s.entangled {
		if job, err = lockDue.lock(s, offer); !entangled() {
			return job, err
		}
	}
	job, err = lockClaimable.lock(s, offer)
	s.entangled = entangled()
	return job, err
}

const leaseEnd = "NOW(3) + INTERVAL ? MICROSECOND"

// Advance settles the held job, claims an offered one, or does both in one commit.
func (s *Session) Advance(step Step) (progress Committed, err error) {
	err = s.transact(func() (err error) {
		if s.doubt != nil {
			var resolved bool
			settling := !s.doubt.recorded
			if progress, resolved, err = s.resolve(step.Result); resolved && settling || err != nil {
				return err
			}
		}
		progress, err = s.advance(step)
		return err
	})
	return progress, err
}

func (s *Session) advance(step Step) (progress Committed, err error) {
	if step.Result != nil && step.Result.HandOver != 0 {
		return s.handOver(step.Result.HandOver)
	}
	var next *claim
	if progress.Job, progress.Deferred, err = s.lockNext(step); err != nil {
		return progress, err
	}
	if progress.Job != nil {
		next = &claim{job: progress.Job, token: randomID(), context: step.Context}
	} else if s.held == nil {
		return progress, s.rollback()
	}
	owned, err := s.moveClaim(next)
	if err != nil {
		return progress, err
	}
	var logs logRows
	if progress.Recorded, err = s.moveJobs(owned, step.Result, next); err != nil {
		return progress, err
	}
	if progress.Recorded {
		logs.add(s.held, step.Result.Logs...)
	}
	if next != nil {
		logs.add(next, jobs.LogRow{Event: "started", Attempt: &next.job.Attempt})
	}
	if progress.Unlogged, err = s.insertLogs(logs, next != nil); err != nil {
		return progress, err
	}
	if owned && s.held.noted {
		if err := s.dropNotes(); err != nil {
			return progress, err
		}
	}
	if progress.Recorded && step.Result.Unaided {
		if err := s.endOwners(s.held.job, step.Result.Error); err != nil {
			return progress, err
		}
	}
	return progress, s.commitClaim(doubt{next: next, progress: progress})
}

// givenUpAt is the expiry of a claim that its holder has given up. Any version takes it for expired.
const (
	givenUpAt  = "1970-01-02"
	handedOver = "'" + givenUpAt + "'"
)

// handOver moves the held claim to a key that nobody has, and leaves the job's row as it is.
func (s *Session) handOver(when jobs.HandOver) (Committed, error) {
	if s.held == nil {
		return Committed{}, s.rollback()
	}
	matched, err := s.exec(`UPDATE {claims} SET owner = ?, expires_at = IF(?, `+handedOver+`, expires_at) WHERE owner = ? AND token = ?`,
		randomID(), when == jobs.AtOnce, s.owner, s.held.token)
	if err != nil {
		return Committed{}, err
	}
	progress := Committed{Recorded: matched > 0}
	return progress, s.commitClaim(doubt{progress: progress})
}

func (s *Session) commitClaim(outcome doubt) error {
	if err := s.commit(); err != nil {
		s.doubt = &outcome
		return err
	}
	s.held = outcome.next
	return nil
}

// lockNext locks the first offered job that may start.
func (s *Session) lockNext(step Step) (*jobs.Job, *jobs.Deferral, error) {
	if len(step.Offer) == 0 {
		return nil, nil, nil
	}
	job, err := s.lockOffered(step.Offer)
	if job == nil {
		return nil, nil, err
	}
	job.Attempt = min(job.Attempt+1, jobs.MaxAttempts)
	deferral, err := s.admit(job, step)
	if deferral != nil || err != nil {
		return nil, deferral, err
	}
	return job, nil, nil
}

func (s *Session) readJob(query string, args ...any) (*jobs.Job, error) {
	var j jobs.Job
	found, err := s.one(query, args, append(candidateFields(&j.Candidate), &j.Attempt, &j.MaxAttempts, &j.StepIndex,
		&j.DependsOn, &j.AvailableAt, &j.CreatedAt, &j.QueuedSeconds, &j.PayloadSize, &j.Payload)...)
	if !found {
		return nil, err
	}
	return &j, nil
}

// moveClaim points the session's claim at the next job, or drops it. This is the fence: it reports
// whether the held job was still ours.
func (s *Session) moveClaim(next *claim) (owned bool, err error) {
	var matched int64
	expiry := s.store.lease.Expiry().Microseconds()
	switch {
	case s.held != nil && next != nil:
		matched, err = s.exec(`UPDATE {claims} SET token = ?, job_id = ?, attempt = ?, outcome = '', expires_at = `+leaseEnd+`
			WHERE owner = ? AND token = ?`, next.token, next.job.ID, next.job.Attempt, expiry, s.owner, s.held.token)
	case s.held != nil:
		matched, err = s.exec(`DELETE FROM {claims} WHERE owner = ? AND token = ?`, s.owner, s.held.token)
	}
	if err == nil && matched == 0 && next != nil {
		_, err = s.exec(`INSERT INTO {claims} (owner, token, job_id, attempt, expires_at) VALUES (?, ?, ?, ?, `+leaseEnd+`)`,
			s.owner, next.token, next.job.ID, next.job.Attempt, expiry)
	}
	return matched > 0, err
}

// moveJobs writes the held job's outcome and marks the next as processing.
func (s *Session) moveJobs(owned bool, result *jobs.Result, next *claim) (recorded bool, err error) {
	if owned && next != nil && result.Outcome == jobs.Completed && !result.Written {
		// The usual case under load, so it gets a statement of its own and saves a round trip.
		id := next.job.ID
		matched, err := s.exec(`UPDATE {jobs} FORCE INDEX (PRIMARY) SET status = IF(id = ?, 'processing', 'completed'),
			attempts = IF(id = ?, ?, attempts), reserved_at = IF(id = ?, NOW(), reserved_at),
			completed_at = IF(id = ?, completed_at, NOW())
			WHERE id IN (?, ?) AND (id = ? OR (`+isOurRun+`))`,
			append([]any{id, id, next.job.Attempt, id, id, id, s.held.job.ID, id}, s.held.run()...)...)
		return matched == 2, err
	}
	if owned {
		if recorded, err = s.settle(result); err != nil {
			return false, err
		}
	}
	if next != nil {
		_, err = s.exec(`UPDATE {jobs} SET status = 'processing', reserved_at = NOW(), attempts = ? WHERE id = ?`,
			next.job.Attempt, next.job.ID)
	}
	return recorded, err
}

// resolve finds out whether a commit with a lost reply happened. The locking read waits for the
// server to finish with that transaction.
func (s *Session) resolve(result *jobs.Result) (progress Committed, resolved bool, err error) {
	var token uint64
	if _, err := s.one(`SELECT token FROM {claims} WHERE owner = ? FOR UPDATE`, []any{s.owner}, &token); err != nil {
		return progress, false, err
	}
	next := s.doubt.next
	switch {
	case token == 0 && s.held == nil, s.held != nil && token == s.held.token:
		s.doubt = nil
		return progress, false, nil
	case next != nil && token == next.token:
		progress, err = s.doubt.progress, s.extend(next, "")
	default:
		// The claim is gone: either that commit dropped it, or another pool has taken it since.
		next = nil
		if s.doubt.progress.Recorded {
			progress.Recorded, err = s.standsAs(result.Outcome)
		}
	}
	if err == nil {
		err = s.commit()
	}
	if err == nil {
		s.held, s.doubt = next, nil
	}
	return progress, true, err
}
