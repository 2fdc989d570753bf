package jobtable

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

type finder struct{ db *client.DB }

func (f finder) LastID(ctx context.Context) (id uint64, err error) {
	_, err = f.db.One(ctx, "SELECT COALESCE(MAX(id), 0) FROM {jobs}", nil, &id)
	return id, err
}

func (f finder) Pauses(ctx context.Context) (pauses.List, error) { return Pauses(f.db).Read(ctx) }

// Pulse goes by the log, which has each end of an attempt and each move of a workflow, by the running jobs, whose refunds are
// not logged, by the pauses, and by the last job to have come due.
func (f finder) Pulse(ctx context.Context, queues []string) (pulse string, err error) {
	const lastDue = `, (SELECT MAX(available_at) FROM {jobs} FORCE INDEX (idx_queue_status_available)
		WHERE queue = ? AND status = 'pending' AND available_at <= NOW())`
	_, err = f.db.One(ctx, `SELECT CONCAT_WS(' ', (SELECT MAX(id) FROM {logs}),
		(SELECT BIT_XOR(id) FROM {jobs} FORCE INDEX (idx_status) WHERE status = 'processing'),
		(SELECT BIT_XOR(CRC32(queue)) FROM {queue_states} WHERE paused)`+strings.Repeat(lastDue, len(queues))+`)`, sqltext.Args(queues), &pulse)
	return pulse, err
}

// Read takes one statement for all the ranges.
func (f finder) Read(ctx context.Context, ranges []Range, limit int) ([][]jobs.Candidate, error) {
	var branches []string
	var args []any
	for i, r := range ranges {
		filters, filterArgs := rangeFilters(r)
		guards := queueUnpaused
		args = append(args, r.Queue)
		isFromStart := r.After == 0
		if isFromStart {
			guards, args = guards+queueHasDue, append(args, r.Queue)
		}
		branches = append(branches, fmt.Sprintf(`(SELECT %d, %s FROM {jobs} j FORCE INDEX (idx_queue_claim)
			WHERE %s AND j.queue = ? AND %s AND j.id > %d AND j.id <= %d%s AND %s ORDER BY j.id LIMIT %d)`,
			i, candidateColumns, guards, levelCondition(r.Level), r.After, r.Through, filters, unblockedAmongMany(strconv.FormatBool(!isFromStart)), limit))
		args = append(append(args, r.Queue), filterArgs...)
	}
	found := make([][]jobs.Candidate, len(ranges))
	var branch int
	c := jobs.Candidate{Source: names.Queuety}
	fields := append([]any{&branch}, candidateFields(&c)...)
	err := f.db.Each(ctx, strings.Join(branches, " UNION ALL "), args, func(rows *sql.Rows) error {
		err := rows.Scan(fields...)
		found[branch] = append(found[branch], c)
		return err
	})
	return found, err
}

func levelCondition(level int) string {
	switch level {
	case TopLevel:
		return "j.priority > 3"
	case BottomLevel:
		return "j.priority < 0"
	}
	return "j.priority = " + strconv.Itoa(level)
}

func rangeFilters(r Range) (conditions string, args []any) {
	for _, filter := range r.Must {
		condition, filterArgs := filterCondition(filter)
		conditions, args = conditions+" AND "+condition, append(args, filterArgs...)
	}
	for _, filter := range r.Not {
		condition, filterArgs := filterCondition(filter)
		conditions, args = conditions+" AND NOT "+condition, append(args, filterArgs...)
	}
	return conditions, args
}

// filterCondition is Filter.Matches in SQL.
func filterCondition(filter Filter) (condition string, args []any) {
	terms := []string{"j.cost_units >= " + strconv.FormatInt(filter.MinCost, 10)}
	if filter.Group != "" {
		terms, args = append(terms, "j.concurrency_group <=> ?"), append(args, filter.Group)
	}
	if filter.Handler != "" {
		terms, args = append(terms, "j.handler = ?"), append(args, filter.Handler)
	}
	if filter.ExactHandler != "" {
		terms, args = append(terms, "CAST(CONVERT(j.handler USING utf8mb4) AS BINARY) = ?"), append(args, filter.ExactHandler)
	}
	if filter.MaxLimit > 0 {
		terms = append(terms, "COALESCE(j.concurrency_limit, 0) BETWEEN 1 AND "+strconv.FormatInt(filter.MaxLimit, 10))
	}
	if filter.NeedsSite {
		terms = append(terms, NeedsSite)
	}
	if filter.OwnRate {
		terms = append(terms, hasOwnRate)
	}
	return "(" + strings.Join(terms, " AND ") + ")", args
}

// profileRows bounds what a profile reads, however many log rows there are.
const profileRows = "2000"

// Profile is a handler's mean duration and peak memory over its latest log rows within the window.
func (f finder) Profile(ctx context.Context, handler string, window time.Duration) (jobs.Profile, error) {
	var meanMS float64
	var peakKB int64
	_, err := f.db.One(ctx, `SELECT COALESCE(AVG(IF(event = 'completed', duration_ms, NULL)), 0), COALESCE(MAX(memory_peak_kb), 0)
		FROM (SELECT event, duration_ms, memory_peak_kb, created_at FROM {logs} FORCE INDEX (idx_handler)
			WHERE handler = ? ORDER BY id DESC LIMIT `+profileRows+`) latest
		WHERE created_at >= NOW() - INTERVAL ? SECOND`, []any{handler, int64(window.Seconds())}, &meanMS, &peakKB)
	return jobs.Profile{MeanDuration: time.Duration(meanMS * float64(time.Millisecond)), PeakBytes: peakKB << 10}, err
}
