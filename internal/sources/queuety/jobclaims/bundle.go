package jobclaims

import (
	"fmt"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/claims"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// This file claims the jobs of a bundle together.
//
// Each job has a claim of its own, which others can see and adopt like any. It is stored under its holder's key, in the slot
// of its job's id. The holder's own row names no job meanwhile: it is there to show whether a commit has happened.

func (c *claim) isBundle() bool { return c != nil && len(c.members) > 0 }

func (c *claim) memberIDs() []uint64 {
	ids := make([]uint64, len(c.members))
	for i, member := range c.members {
		ids[i] = member.Job.ID
	}
	return ids
}

// ownClaims is a condition on the claims of a bundle that nobody has taken. It also names a column outside the key,
// without which the server would scan that small index, and wait for other workers' rows.
func (s *Session) ownClaims(bundle *claim) string {
	return fmt.Sprintf(`slot IN (%s) AND owner = %d AND state = '%s'`, sqltext.IDList(bundle.memberIDs()), s.Owner(), bundled)
}

// lockOwnClaims returns their jobs.
func (s *Session) lockOwnClaims(bundle *claim) ([]uint64, error) {
	return s.Conn.IDsOnce(`SELECT job_id FROM {claims} FORCE INDEX (PRIMARY) WHERE ` + s.ownClaims(bundle) + ` FOR UPDATE`)
}

// lockBundle locks the step's job and its followers, and returns those that can be claimed at all, in order.
// The first size of them may be bundled.
func (s *Session) lockBundle(step Step) (locked []*jobs.Job, size int, err error) {
	locked, err = s.table.LockAll(slices.Concat(step.Offer, step.Followers))
	if err != nil || len(locked) == 0 {
		return nil, 0, err
	}
	haveHistory, err := s.claimedOrRefunded(locked)
	for _, job := range locked {
		// A caller's transaction may hold the row of a unique job, and would hold up the whole bundle.
		isPlain := job.Attempt == 0 && !job.IsUnique && !job.NeedsSite() && job.PayloadSize <= jobs.MaxBundledPayload
		if !isPlain || slices.Contains(haveHistory, job.ID) || isLimited(job, step) {
			break
		}
		size++
	}
	return locked, size, err
}

// isLimited reports whether admit might turn the job away.
func isLimited(job *jobs.Job, step Step) bool {
	queueBudget, groupBudget := step.Budgets.Of(&job.Candidate)
	rate, deferral := step.Inspect(job)
	return deferral != nil || rate.Max > 0 || job.HasGroupLimit() || queueBudget > 0 || groupBudget > 0
}

// claimedOrRefunded returns at least those of the jobs that someone holds, or that have had an attempt refunded.
// The latter may have killed a whole pool, and so run alone, where a death is charged.
func (s *Session) claimedOrRefunded(locked []*jobs.Job) ([]uint64, error) {
	ids := make([]uint64, len(locked))
	for i, job := range locked {
		ids[i] = job.ID
	}
	// One range of a key costs less than a search for each job.
	amongThem := fmt.Sprintf(`BETWEEN %d AND %d`, ids[0], ids[len(ids)-1])
	return s.Conn.IDsOnce(`SELECT job_id FROM {claims} FORCE INDEX (PRIMARY) WHERE (slot = 0 OR slot ` + amongThem + `) AND job_id IN (` + sqltext.IDList(ids) + `)
		UNION ALL SELECT job_id FROM {notes} WHERE kind = 'refunds' AND job_id ` + amongThem)
}

// newBundle is the claim on jobs that lockBundle has allowed.
func newBundle(allowed []*jobs.Job, logContext string) *claim {
	bundle := &claim{Attempt: jobtable.Attempt{Job: &jobs.Job{}}, token: jobs.NewKey()}
	for _, job := range allowed {
		job.Attempt = 1
		bundle.members = append(bundle.members, &jobtable.Attempt{Job: job, LogContext: logContext, WasBundled: true})
	}
	return bundle
}

func (s *Session) startBundle(bundle *claim) error {
	ids, rows := bundle.memberIDs(), make([]string, len(bundle.members))
	for i, id := range ids {
		rows[i] = fmt.Sprintf("(%d,%d,%d,%d,1,'%s',NOW(3)+INTERVAL %d MICROSECOND)", id, s.Owner(), bundle.token, id, bundled, s.Expiry())
	}
	if _, err := s.Conn.ExecOnce(`INSERT INTO {claims} (slot, owner, token, job_id, attempt, state, expires_at) VALUES ` + strings.Join(rows, ",")); err != nil {
		return err
	}
	return s.table.StartAll(ids)
}

func (s *Session) extendMembers(bundle *claim) error {
	_, err := s.Conn.ExecOnce(`UPDATE {claims} FORCE INDEX (PRIMARY) SET expires_at = `+claims.LeaseEnd+` WHERE `+s.ownClaims(bundle), s.Expiry())
	return err
}
