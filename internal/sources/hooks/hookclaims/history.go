package hookclaims

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// This file keeps what Queuety has its log for. Action Scheduler stores no durations or traces, and WP-Cron nothing at all.

// HistoryLife is how long both are kept, and mostFailures how many failures.
const (
	HistoryLife  = 7 * 24 * time.Hour
	mostFailures = 10_000
	// lastRunsLife has room for a hook that recurs every year.
	lastRunsLife = 400 * 24 * time.Hour
)

// TallyKey names the jobs of one hook that have ended in one minute.
type TallyKey struct {
	Minute time.Time
	Blog   uint64
	Source jobs.Source
	Hook   string
}

// Tally is what one pool has counted of them.
type Tally struct {
	TallyKey
	Completed, Failed, QueuedS int64
	// Durations counts the completed ones by their milliseconds, to two digits.
	Durations map[int64]int64
	// CompletedAt is when the last of those ended.
	CompletedAt time.Time
}

// Failure is a hook job that has failed.
type Failure struct {
	At   time.Time
	Blog uint64
	jobs.Ref
	Hook, Error, Trace string
	Took               time.Duration
	// Context is JSON, as in a row of Queuety's log.
	Context string
}

// WriteTallies replaces what the pool of that key has written for the same minutes, so it may be repeated.
func (s Store) WriteTallies(ctx context.Context, pool uint64, tallies []Tally) error {
	var args []any
	for _, t := range tallies {
		durations, _ := json.Marshal(t.Durations)
		args = append(args, t.Minute.UTC().Format(time.DateTime), t.Blog, string(t.Source), t.Hook, pool, t.Completed, t.Failed, t.QueuedS, string(durations))
	}
	if err := s.replaceRows(ctx, "{hook_tallies}", len(tallies), args); err != nil {
		return err
	}
	return s.writeRuns(ctx, tallies)
}

// writeRuns moves a hook's usual duration a quarter of the way to that of its latest minute.
func (s Store) writeRuns(ctx context.Context, tallies []Tally) error {
	var rows []string
	var args []any
	// In the order of the key, so that two pools cannot deadlock.
	for _, t := range slices.SortedFunc(slices.Values(tallies), func(a, b Tally) int {
		return cmp.Or(cmp.Compare(a.Hook, b.Hook), cmp.Compare(a.Blog, b.Blog), cmp.Compare(a.Source, b.Source))
	}) {
		var totalMS int64
		for ms, count := range t.Durations {
			totalMS += ms * count
		}
		if t.Completed > 0 {
			rows = append(rows, "(?, ?, ?, ?, ?)")
			args = append(args, t.Hook, t.Blog, string(t.Source), t.CompletedAt.UTC().Format(time.DateTime+".000"), totalMS/t.Completed)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	_, err := s.DB.Exec(ctx, `INSERT INTO {hook_runs} VALUES `+strings.Join(rows, ", ")+`
		ON DUPLICATE KEY UPDATE usual_ms = (3 * usual_ms + VALUES(usual_ms)) DIV 4, completed_at = GREATEST(completed_at, VALUES(completed_at))`, args...)
	return err
}

// WriteFailure may be repeated too.
func (s Store) WriteFailure(ctx context.Context, f Failure) error {
	return s.replaceRows(ctx, "{hook_failures}", 1, []any{
		f.At.UTC().Format(time.DateTime + ".000000"), f.Blog, string(f.Source), f.ID, f.Hook, f.Took.Milliseconds(), f.Error, f.Trace, f.Context,
	})
}

// replaceRows takes the values of all the rows, in the order of the table's columns.
func (s Store) replaceRows(ctx context.Context, table string, rows int, args []any) error {
	_, err := s.DB.Exec(ctx, `REPLACE INTO `+table+` VALUES `+strings.Repeat(`,(`+sqltext.Placeholders(len(args)/rows)+`)`, rows)[1:], args...)
	return err
}

// PruneHistory deletes a part of what is past its life, and the oldest failures past their bound.
func (s Store) PruneHistory(ctx context.Context, now time.Time) error {
	oldest := now.Add(-HistoryLife).UTC().Format(time.DateTime)
	_, ofTallies := s.DB.Exec(ctx, `DELETE FROM {hook_tallies} WHERE minute < ? ORDER BY minute LIMIT 10000`, oldest)
	_, ofFailures := s.DB.One(ctx, `SELECT GREATEST(failed_at, CAST(? AS DATETIME)) FROM {hook_failures} ORDER BY failed_at DESC LIMIT 1 OFFSET ?`,
		[]any{oldest, mostFailures}, &oldest)
	if ofFailures == nil {
		_, ofFailures = s.DB.Exec(ctx, `DELETE FROM {hook_failures} WHERE failed_at <= ? ORDER BY failed_at LIMIT 10000`, oldest)
	}
	// An event has started before it failed.
	_, ofEvents := s.DB.Exec(ctx, `DELETE FROM {hook_events} WHERE started_at < ? - INTERVAL 1 DAY ORDER BY blog, job_id LIMIT 10000`, oldest)
	return errors.Join(ofTallies, ofFailures, ofEvents)
}

// PruneRuns forgets the hooks that have not completed for very long. It reads the whole table.
func (s Store) PruneRuns(ctx context.Context, now time.Time) error {
	_, err := s.DB.Exec(ctx, `DELETE FROM {hook_runs} WHERE completed_at < ?`, now.Add(-lastRunsLife).UTC().Format(time.DateTime))
	return err
}
