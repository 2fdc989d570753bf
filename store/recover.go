package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// serverNow is the time in the server's own zone, which the plugin's sessions write reserved_at in.
const serverNow = "COALESCE(CONVERT_TZ(NOW(), '+00:00', @@global.time_zone), NOW())"

const isStale = `j.status = 'processing' AND j.reserved_at < ` + serverNow + ` - INTERVAL ? MICROSECOND AND ` + unclaimed

// Claims lists the claims on the jobs of the queues, or of all, that this pool could settle. It takes no locks.
func (s *Store) Claims(ctx context.Context, queues []string, withSite bool) (claims []Orphan, err error) {
	ours, args := settleable(queues, withSite)
	err = s.each(ctx, s.db, `SELECT c.owner, c.token, c.job_id, c.expires_at, TIMESTAMPDIFF(MICROSECOND, NOW(3), c.expires_at), c.expires_at = `+handedOver+`
		FROM {claims} c LEFT JOIN {jobs} j ON j.id = c.job_id WHERE j.id IS NULL OR (`+ours+`)`, args, func(rows *sql.Rows) error {
		var claim Orphan
		var leftUS int64
		err := rows.Scan(&claim.Owner, &claim.Token, &claim.JobID, &claim.Expiry, &leftUS, &claim.HandedOver)
		claim.Left = time.Duration(leftUS) * time.Microsecond
		claims = append(claims, claim)
		return err
	})
	return claims, err
}

// StaleRows lists the rows that the plugin's workers have held for longer than stale. It takes no locks.
func (s *Store) StaleRows(ctx context.Context, queues []string, withSite bool, stale time.Duration) (orphans []Orphan, err error) {
	ours, args := settleable(queues, withSite)
	ids, err := s.ids(ctx, s.db, `SELECT j.id FROM {jobs} j FORCE INDEX (idx_reserved) WHERE `+ours+` AND `+isStale+` LIMIT 1000`,
		append(args, stale.Microseconds())...)
	for _, id := range ids {
		orphans = append(orphans, Orphan{JobID: id})
	}
	return orphans, err
}

func settleable(queues []string, withSite bool) (condition string, args []any) {
	condition, args = inQueues(queues)
	if !withSite {
		condition += " AND NOT " + needsSite
	}
	return condition, args
}

// Renewable returns those of the owners who could renew their claims now. It locks the rows as they
// would, and makes a real write, which a full disk or a backup's hold on commits would stop as it stops theirs.
func (s *Store) Renewable(ctx context.Context, owners []uint64) ([]uint64, error) {
	free, err := s.ids(ctx, s.db, `SELECT owner FROM {claims} WHERE owner IN (`+idList(owners)+`) FOR UPDATE SKIP LOCKED`)
	if err != nil {
		return nil, err
	}
	_, err = s.exec(ctx, s.db, countNote, "writes work")
	return free, err
}

// Adopt takes over an orphan, so that this session alone may settle it; the result is nil if there
// is nothing to take. A claim is taken only if it has not been renewed since it was listed, but an
// orphan with an owner and no token is a child known to be dead. logContext goes into the log rows.
func (s *Session) Adopt(orphan Orphan, stale time.Duration, logContext string) (adoption *Adoption, err error) {
	err = s.transact(func() (err error) {
		if err = s.takeClaim(orphan, stale); err != nil {
			return err
		}
		// Reading our own row back also finds an adoption whose commit went unanswered.
		next := &claim{context: logContext, noted: true}
		var jobID uint64
		var attempt int
		var outcome string
		found, err := s.one(`SELECT token, job_id, attempt, outcome FROM {claims} WHERE owner = ? FOR UPDATE`,
			[]any{s.owner}, &next.token, &jobID, &attempt, &outcome)
		if err != nil {
			return err
		}
		if adoption = nil; !found {
			return s.rollback()
		}
		// Now, while the old owner is still known to whoever comes after us, and before we need a row that they may have locked.
		if _, err := s.killMarked(orphan.Owner); err != nil && !dberr.Permanent(err) {
			return err
		}
		if next.job, err = s.readJob(selectJob+`j.id = ?`, jobID); err != nil {
			return err
		}
		if next.job == nil {
			next.job = &jobs.Job{Candidate: jobs.Candidate{ID: jobID}, CreatedAt: "1970-01-02"} // deleted since
		}
		adoption = &Adoption{Job: next.job, Outcome: jobs.Outcome(outcome)}
		next.job.Attempt, next.written = attempt, adoption.Outcome
		if err := s.commit(); err != nil {
			return err
		}
		s.held = next
		return nil
	})
	return adoption, err
}

func (s *Session) takeClaim(orphan Orphan, stale time.Duration) (err error) {
	expiry := s.store.lease.Expiry().Microseconds()
	if orphan.Owner != 0 {
		// Moving the row to our own key leaves its old owner nothing to renew or settle with.
		_, err = s.exec(`UPDATE {claims} SET owner = ?, token = ?, expires_at = `+leaseEnd+`
			WHERE owner = ? AND (? OR (token = ? AND expires_at = ?))`,
			s.owner, randomID(), expiry, orphan.Owner, orphan.Token == 0, orphan.Token, orNull(orphan.Expiry))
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

// Standing reads what an attempt that was cut short has left in the database.
func (s *Session) Standing() (standing Standing, err error) {
	err = s.underClaim(func() error {
		job := s.held.job
		standing = Standing{}
		_, err := s.one(`SELECT status = 'processing' AND `+isOurRun+`, status, COALESCE(error_message, '') FROM {jobs} WHERE id = ? FOR UPDATE`,
			append(s.held.run(), job.ID), &standing.Running, &standing.Status, &standing.Error)
		if err == nil && standing.Status == string(jobs.Buried) {
			standing.BurialLogged, err = s.one(`SELECT 1 FROM {logs} WHERE job_id = ? AND event = 'buried' AND attempt = ? LIMIT 1`,
				[]any{job.ID, job.Attempt}, new(int))
		}
		if err == nil {
			standing.Refunds, err = s.readNote(refundsNote(job))
		}
		if err == nil {
			standing.NotedLocks, standing.OthersLocks, err = s.sortLockNotes()
		}
		return err
	})
	return standing, err
}
