package queuety

import (
	"database/sql"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// This file moves the rows of a bundle together. Its statements differ with each bundle.

var selectBundled = selectJobUpTo(jobs.MaxBundledPayload)

func (t *table) LockAll(ids []uint64) (locked []*jobs.Job, err error) {
	query := selectBundled + `j.id IN (` + sqltext.IDList(ids) + `) AND ` + startable + unpaused + ` ORDER BY j.id FOR UPDATE SKIP LOCKED`
	err = t.conn.EachOnce(query, nil, func(rows *sql.Rows) error {
		job := new(jobs.Job)
		locked = append(locked, job)
		return rows.Scan(jobFields(job)...)
	})
	return locked, err
}

func (t *table) StartAll(ids []uint64) error {
	_, err := t.conn.ExecOnce(`UPDATE {jobs} FORCE INDEX (PRIMARY) SET status = 'processing', reserved_at = NOW(), attempts = 1
		WHERE id IN (` + sqltext.IDList(ids) + `)`)
	return err
}

func (t *table) EndAll(ended []sources.Ended) (moved sources.MovedAll, err error) {
	var completed, unstarted []sources.Ended
	for _, e := range ended {
		if e.Result.Outcome == jobs.Completed {
			completed = append(completed, e)
		} else {
			unstarted = append(unstarted, e)
		}
	}
	if completed, err = t.moveAll(completed, `status = 'completed', completed_at = NOW()`); err != nil {
		return moved, err
	}
	if unstarted, err = t.moveAll(unstarted, refund); err != nil {
		return moved, err
	}
	for _, e := range completed {
		if err := t.storeLastProgress(&e); err != nil {
			return moved, err
		}
	}
	moved.Unlogged, err = t.logAll(completed)
	moved.Recorded = slices.Concat(completed, unstarted)
	return moved, err
}

// moveAll returns the attempts whose rows it has moved. Someone else has changed the rest.
func (t *table) moveAll(ended []sources.Ended, set string) (moved []sources.Ended, err error) {
	if len(ended) == 0 {
		return nil, nil
	}
	var ids []uint64
	var newest string
	for _, e := range ended {
		ids, newest = append(ids, e.Job.ID), max(newest, e.Job.CreatedAt)
	}
	// This is isOurAttempt for many rows, each at its first attempt.
	matched, err := t.conn.ExecOnce(`UPDATE {jobs} FORCE INDEX (PRIMARY) SET `+set+`
		WHERE id IN (`+sqltext.IDList(ids)+`) AND status = 'processing' AND attempts <= 1 AND created_at <= ?`, newest)
	if err != nil || int(matched) == len(ended) {
		return ended, err
	}
	for _, e := range ended {
		wasMoved, err := t.HasOutcome(e.Attempt, e.Result.Outcome)
		if err != nil {
			return nil, err
		}
		if wasMoved {
			moved = append(moved, e)
		}
	}
	return moved, nil
}

// logAll returns why the server would not take some of the rows, as insertLogs does.
func (t *table) logAll(completed []sources.Ended) (refusal, err error) {
	if len(completed) == 0 {
		return nil, nil
	}
	logs := make(logRows, 0, 2*len(completed)*logColumns)
	for _, e := range completed {
		logs.addEnded(e)
	}
	_, err = t.conn.ExecOften(logs.statement(), logs...)
	if !dberr.Permanent(err) && !dberr.BadContent(err) {
		return nil, err
	}
	// One job's rows must not cost the others theirs.
	for _, e := range completed {
		logs = nil
		logs.addEnded(e)
		refused, err := t.insertLogs(logs, false)
		if err != nil {
			return nil, err
		}
		if refused != nil {
			refusal = refused
		}
	}
	return refusal, nil
}

func (t *table) LogStart(attempt *sources.Attempt) (refusal, err error) {
	var logs logRows
	logs.addStart(attempt)
	return t.insertLogs(logs, false)
}
