package report

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Table describes an SQL table that has a row for each job. It is a source.Reports as it is, for a source without queues,
// and one that needs more builds on Matching.
//
// From ID on, each field is an SQL expression on a row. Times are DATETIME in UTC.
type Table struct {
	DB     *client.DB
	Source jobs.Source
	// From is the table's name.
	From string

	// These four are needed. Ids are above zero and grow with time, and Status gives one of Statuses.
	ID, Handler, Status, CreatedAt string

	// Queue is the source's name, unless it is set.
	Queue                       string
	Attempts, Priority, Payload string
	// DueAt is when it may start, and TouchedAt when it was last added, started or ended. Either is CreatedAt, unless it is set.
	DueAt, TouchedAt string
	// Error and FailedAt are NULL for a job that has not failed.
	Error, FailedAt string
	// Stamp gives that of a State.
	Stamp string
	// MayRetry is false for a failed job that a retry is sure to refuse.
	MayRetry string
}

func (t Table) withDefaults() Table {
	t.Queue = cmp.Or(t.Queue, "'"+t.Source.Name()+"'")
	t.Attempts, t.Priority, t.Payload = cmp.Or(t.Attempts, "0"), cmp.Or(t.Priority, "0"), cmp.Or(t.Payload, "''")
	t.DueAt, t.TouchedAt = cmp.Or(t.DueAt, t.CreatedAt), cmp.Or(t.TouchedAt, t.CreatedAt)
	t.Error, t.FailedAt, t.Stamp = cmp.Or(t.Error, "NULL"), cmp.Or(t.FailedAt, "NULL"), cmp.Or(t.Stamp, "0")
	t.MayRetry = cmp.Or(t.MayRetry, "TRUE")
	return t
}

// summary is the columns of a JobSummary, from the id to the time of creation.
func (t Table) summary() string {
	return strings.Join([]string{t.ID, t.Queue, t.Handler, t.Status, t.Attempts, t.Priority, t.CreatedAt}, ", ")
}

// Count reads every row, and takes each pending job that is due for claimable.
func (t Table) Count(ctx context.Context, _ []string) ([]QueueStatus, error) {
	t = t.withDefaults()
	q := QueueStatus{Queue: t.Source.Name(), Source: t.Source.Name()}
	_, err := t.DB.One(ctx, `SELECT COUNT(IF(status = 'pending', 1, NULL)), COUNT(claimable_since), COUNT(IF(status = 'processing', 1, NULL)),
		COUNT(IF(status = 'completed', 1, NULL)), COUNT(IF(status = 'failed', 1, NULL)), COUNT(IF(status = 'buried', 1, NULL)),
		TIMESTAMPDIFF(SECOND, MIN(claimable_since), UTC_TIMESTAMP())
		FROM (SELECT status, IF(status = 'pending' AND due <= UTC_TIMESTAMP(6), due, NULL) AS claimable_since
			FROM (SELECT `+t.Status+` AS status, `+t.DueAt+` AS due FROM `+t.From+`) stored_jobs) counted_jobs`,
		nil, &q.Pending, &q.Claimable, &q.Processing, &q.Completed, &q.Failed, &q.Buried, &q.OldestS)
	q.Delayed = q.Pending - q.Claimable
	return []QueueStatus{q}, err
}

// Page lists the newest first.
func (t Table) Page(ctx context.Context, f Filter, below uint64, limit int) ([]JobSummary, uint64, error) {
	matches := t.Matching(f, time.Now())
	matches.WithStatus("("+t.Status+")", f.Statuses)
	return matches.Page(ctx, below, limit)
}

// Inspect shows the job with an empty log.
func (t Table) Inspect(ctx context.Context, id uint64) (*Inspection, error) {
	t = t.withDefaults()
	j := Job{Source: t.Source.Name(), MaxAttempts: 1, Cost: 1}
	columns := strings.Join([]string{t.summary(), t.DueAt, t.Error, t.FailedAt, "COALESCE(" + t.Payload + ", '')", t.Stamp}, ", ")
	found, err := t.DB.One(ctx, `SELECT `+columns+` FROM `+t.From+` WHERE `+t.ID+` = ?`, []any{id},
		&j.ID, &j.Queue, &j.Handler, &j.Status, &j.Attempts, &j.Priority, &j.CreatedAt, &j.AvailableAt, &j.Error, &j.FailedAt, &j.Payload, &j.Stamp)
	if err != nil || !found {
		return nil, err
	}
	return &Inspection{Job: j, Logs: []LogEntry{}}, nil
}
