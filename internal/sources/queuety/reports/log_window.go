package reports

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// logWindow is the rows of Queuety's log since some time. No index of the plugin's has what stats need, so each row
// must be read. Where there are too many, a sample stands for them, and what is rare is still read in full.
type logWindow struct {
	db     *client.DB
	queues []string
	since  string
}

// These are chosen so that either way takes less than half a second.
const (
	mostRowsRead = 250_000
	// A sample is one run of ids from each equal part of the window.
	sampleRuns, idsPerRun = 700, 100
	mostFailuresRead      = 5_000
	// A handler is rare if the sample has fewer of its attempts than fewAttempts. Together they get mostRareRead.
	fewAttempts  = 10
	mostRareRead = 5_000
	mostHandlers = 300
)

// endedAttempt is a log row of one.
type endedAttempt struct {
	handler            string
	event              string
	jobID              uint64
	at                 int64 // Unix time
	durationMS, peakKB sql.NullInt64
	// weight is how many it stands for.
	weight float64
}

func (a endedAttempt) hasFailed() bool { return a.event != "completed" }

// AddStats adds the attempts that the log has.
func (r Jobs) AddStats(ctx context.Context, queues []string, all *report.Tallies) error {
	w := logWindow{db: r.db, queues: queues, since: report.DateTime(all.Since())}
	attempts, err := w.attempts(ctx)
	if err != nil {
		return err
	}
	for _, a := range attempts {
		ofHandler := all.OfHandler(names.Queuety, a.handler)
		for _, t := range []*report.Tally{ofHandler, all.OfStep(a.at)} {
			if a.hasFailed() {
				t.AddAttempts(0, a.weight)
			} else {
				t.AddAttempts(a.weight, 0)
			}
		}
		if a.hasFailed() {
			ofHandler.AddFailure(a.durationMS.Int64)
		} else if a.durationMS.Valid {
			ofHandler.AddDuration(a.durationMS.Int64, a.weight)
		}
		ofHandler.AddPeak(a.peakKB.Int64)
		if a.weight > 1 {
			ofHandler.MarkEstimated()
		}
	}
	return addWaits(ctx, w.db, attempts, all)
}

func (w logWindow) attempts(ctx context.Context) ([]endedAttempt, error) {
	isTooLarge, err := w.hasMore(ctx, "idx_created", mostRowsRead, "created_at >= ?", w.since)
	if err != nil {
		return nil, err
	}
	if !isTooLarge {
		return w.read(ctx, "idx_created", 1, "TRUE")
	}
	// Ids grow with time, so the window is a range of them. Both its ends are looked at in case they do not.
	var first, last uint64
	const end = `(SELECT id FROM {logs} FORCE INDEX (idx_created) WHERE created_at >= ? ORDER BY created_at %s LIMIT 1000)`
	if _, err := w.db.One(ctx, `SELECT MIN(id), MAX(id) FROM (`+fmt.Sprintf(end, "ASC")+` UNION ALL `+fmt.Sprintf(end, "DESC")+`) ends`,
		[]any{w.since, w.since}, &first, &last); err != nil {
		return nil, err
	}
	attempts, err := w.sample(ctx, first, last)
	inRange := fmt.Sprintf("id BETWEEN %d AND %d", first, last)
	if err == nil {
		attempts, err = w.withAllFailures(ctx, attempts, inRange)
	}
	if err == nil {
		attempts, err = w.withAllOfRareHandlers(ctx, attempts, inRange)
	}
	return attempts, err
}

// hasMore reports whether more than limit entries of an index meet a condition, and reads no row.
func (w logWindow) hasMore(ctx context.Context, index string, limit int, condition string, args ...any) (bool, error) {
	return w.db.One(ctx, fmt.Sprintf(`SELECT 1 FROM {logs} FORCE INDEX (%s) WHERE %s LIMIT 1 OFFSET %d`, index, condition, limit), args, new(int))
}

// read leaves out an operator's burials, which are no attempts.
func (w logWindow) read(ctx context.Context, index string, weight float64, condition string, args ...any) ([]endedAttempt, error) {
	var all report.Where
	all.Add(condition, args...)
	all.Add(`created_at >= ? AND event IN ('completed', 'failed', 'buried') AND NOT `+jobtable.IsOperatorsRow, w.since)
	all.AddIn("queue", w.queues)
	return report.Collect(ctx, w.db, `SELECT handler, event, COALESCE(job_id, 0), UNIX_TIMESTAMP(created_at), duration_ms, memory_peak_kb
		FROM {logs} FORCE INDEX (`+index+`) WHERE `+all.String(), all.Args, func(a *endedAttempt) []any {
		a.weight = weight
		return []any{&a.handler, &a.event, &a.jobID, &a.at, &a.durationMS, &a.peakKB}
	})
}

func (w logWindow) sample(ctx context.Context, first, last uint64) (attempts []endedAttempt, err error) {
	stride := max(float64(last-first+1)/sampleRuns, idsPerRun)
	runs := make([]string, sampleRuns)
	// At fixed distances the runs could fall in step with work that recurs. The seed keeps the figures still while the log is.
	places := rand.New(rand.NewPCG(0, 0))
	for i := range runs {
		from := first + uint64(float64(i)*stride+places.Float64()*(stride-idsPerRun))
		runs[i] = fmt.Sprintf("id BETWEEN %d AND %d", from, from+idsPerRun-1)
	}
	// The server tries each row against all the runs of its statement.
	const runsPerStatement = 20
	for some := range slices.Chunk(runs, runsPerStatement) {
		read, err := w.read(ctx, "PRIMARY", stride/idsPerRun, "("+strings.Join(some, " OR ")+")")
		if err != nil {
			return nil, err
		}
		attempts = append(attempts, read...)
	}
	return attempts, nil
}

func (w logWindow) withAllFailures(ctx context.Context, attempts []endedAttempt, inRange string) ([]endedAttempt, error) {
	failures := `event IN ('failed', 'buried') AND ` + inRange
	if areMany, err := w.hasMore(ctx, "idx_event", mostFailuresRead, failures); areMany || err != nil {
		return attempts, err
	}
	all, err := w.read(ctx, "idx_event", 1, failures)
	return append(slices.DeleteFunc(attempts, endedAttempt.hasFailed), all...), err
}

func (w logWindow) withAllOfRareHandlers(ctx context.Context, attempts []endedAttempt, inRange string) ([]endedAttempt, error) {
	handlers, err := distinct(ctx, w.db, "{logs} FORCE INDEX (idx_handler)", "handler", mostHandlers)
	if err != nil {
		return nil, err
	}
	sampled := map[string]int{}
	for _, a := range attempts {
		if a.weight > 1 {
			sampled[a.handler]++
		}
	}
	handlers = slices.DeleteFunc(handlers, func(handler string) bool { return sampled[handler] >= fewAttempts })
	slices.SortStableFunc(handlers, func(a, b string) int { return sampled[a] - sampled[b] })
	var exact []endedAttempt
	isExact := map[string]bool{}
	for _, handler := range handlers {
		own := "handler = ? AND " + inRange
		areMany, err := w.hasMore(ctx, "idx_handler", max(mostRareRead-len(exact), 0), own, handler)
		if err != nil {
			return nil, err
		}
		if areMany {
			continue
		}
		all, err := w.read(ctx, "idx_handler", 1, own, handler)
		if err != nil {
			return nil, err
		}
		for _, a := range all {
			isExact[a.handler] = true // the server takes other spellings for the same
		}
		exact = append(exact, all...)
	}
	return append(slices.DeleteFunc(attempts, func(a endedAttempt) bool { return isExact[a.handler] }), exact...), nil
}

// distinct returns the first values of the column that an index begins with. It steps from each to the next,
// since the server may choose to read the whole index for a DISTINCT.
func distinct(ctx context.Context, db *client.DB, tableAndIndex, column string, limit int) (values []string, err error) {
	for last, than := "", ">="; len(values) < limit; than = ">" {
		found, err := db.One(ctx, fmt.Sprintf(`SELECT %s FROM %s WHERE %[1]s %[3]s ? ORDER BY %[1]s LIMIT 1`, column, tableAndIndex, than), []any{last}, &last)
		if !found {
			return values, err
		}
		values = append(values, last)
	}
	return values, nil
}
