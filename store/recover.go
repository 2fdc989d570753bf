package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/model"
)

// serverNow is the time in the server's own zone, which the plugin's sessions write reserved_at in.
const serverNow = "COALESCE(CONVERT_TZ(NOW(), '+00:00', @@global.time_zone), NOW())"

const isStale = `j.status = 'processing' AND j.reserved_at < ` + serverNow + ` - INTERVAL ? MICROSECOND
	AND (SELECT COUNT(*) FROM {claims} c WHERE c.job_id = j.id) = 0`

// Orphans lists, in the queues, the claims that have expired and the rows that the plugin's workers
// have held for longer than stale. It takes no locks: Adopt checks each again.
func (s *Store) Orphans(ctx context.Context, queues []string, stale time.Duration, withSite bool) ([]model.Orphan, error) {
	ours, args := inQueues(queues)
	if !withSite {
		ours += " AND NOT " + needsSite
	}
	query := `(SELECT c.owner, c.token, c.job_id FROM {claims} c LEFT JOIN {jobs} j ON j.id = c.job_id
			WHERE c.expires_at < NOW(3) AND (j.id IS NULL OR ` + ours + `) LIMIT 1000)
		UNION ALL (SELECT 0, 0, j.id FROM {jobs} j FORCE INDEX (idx_reserved) WHERE ` + ours + ` AND ` + isStale + ` LIMIT 1000)`
	var orphans []model.Orphan
	err := s.each(ctx, s.db, query, append(append(args, args...), stale.Microseconds()), func(rows *sql.Rows) error {
		var o model.Orphan
		err := rows.Scan(&o.Owner, &o.Token, &o.JobID)
		orphans = append(orphans, o)
		return err
	})
	return orphans, err
}

// Adopt takes over an orphan, so that this session alone may settle it; the result is nil if there
// is nothing to take. An orphan with an owner and no token is a child known to be dead, whose claim
// need not have expired. logContext goes into the log rows.
func (s *Session) Adopt(orphan model.Orphan, stale time.Duration, logContext string) (adoption *model.Adoption, err error) {
	err = s.transact(func() (err error) {
		if err = s.takeClaim(orphan, stale); err != nil {
			return err
		}
		// Reading our own row back also finds an adoption whose commit went unanswered.
		next := &claim{context: logContext}
		var jobID uint64
		var attempt int
		var outcome, status string
		found, err := s.one(`SELECT token, job_id, attempt, outcome FROM {claims} WHERE owner = ? FOR UPDATE`,
			[]any{s.owner}, &next.token, &jobID, &attempt, &outcome)
		if err != nil {
			return err
		}
		if adoption = nil; !found {
			return s.rollback()
		}
		if next.job, err = s.readJob(selectJob+`j.id = ? FOR UPDATE`, jobID); err != nil {
			return err
		}
		if next.job == nil {
			next.job = &model.Job{Candidate: model.Candidate{ID: jobID}} // deleted since
		}
		if _, err := s.one(`SELECT status FROM {jobs} WHERE id = ? FOR UPDATE`, []any{jobID}, &status); err != nil {
			return err
		}
		adoption = &model.Adoption{Job: next.job, Outcome: model.Outcome(outcome), Running: status == "processing" && next.job.Attempt == attempt}
		next.job.Attempt, next.written = attempt, adoption.Outcome
		if err := s.commit(); err != nil {
			return err
		}
		s.held = next
		return nil
	})
	return adoption, err
}

func (s *Session) takeClaim(orphan model.Orphan, stale time.Duration) (err error) {
	expiry := s.store.lease.Expiry().Microseconds()
	if orphan.Owner != 0 {
		// Moving the row to our own key leaves its old owner nothing to renew or settle with.
		_, err = s.exec(`UPDATE {claims} SET owner = ?, token = ?, expires_at = `+leaseEnd+`
			WHERE owner = ? AND (? OR (token = ? AND expires_at < NOW(3)))`,
			s.owner, randomID(), expiry, orphan.Owner, orphan.Token == 0, orphan.Token)
		return err
	}
	var attempt int
	found, err := s.one(`SELECT j.attempts FROM {jobs} j FORCE INDEX (PRIMARY) WHERE j.id = ? AND `+isStale+` FOR UPDATE SKIP LOCKED`,
		[]any{orphan.JobID, stale.Microseconds()}, &attempt)
	if !found {
		return err
	}
	if _, err = s.exec(`UPDATE {jobs} SET reserved_at = `+serverNow+` WHERE id = ?`, orphan.JobID); err != nil {
		return err
	}
	_, err = s.exec(`INSERT INTO {claims} (owner, token, job_id, attempt, expires_at) VALUES (?, ?, ?, ?, `+leaseEnd+`)`,
		s.owner, randomID(), orphan.JobID, attempt, expiry)
	return err
}
