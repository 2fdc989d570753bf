package report

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Matches is the rows of a table that meet a condition.
type Matches struct {
	table Table
	// ByIndex is a part of Where that an index can find the highest id for.
	ByIndex, Where Where
}

// Matching applies all of a filter but its queues and statuses, for which a source may know a condition that uses an index.
// now is by the clock that has stamped the rows.
func (t Table) Matching(f Filter, now time.Time) Matches {
	t = t.withDefaults()
	var w Where
	w.AddIn(t.Handler, f.Handlers)
	if len(f.IDs) > 0 {
		w.Add(t.ID + " IN (" + sqltext.IDList(f.IDs) + ")")
	}
	if !f.Since.IsZero() {
		w.Add(t.TouchedAt+" >= ?", DateTime(f.Since.From(now)))
	}
	if !f.Until.IsZero() {
		w.Add(t.TouchedAt+" <= ?", DateTime(f.Until.From(now)))
	}
	if f.Error != "" {
		// By bytes, since the tables' collations take any emoji for any other.
		w.Add("LOCATE(CAST(LOWER(?) AS BINARY), CAST(LOWER("+AnyText(t.Error)+") AS BINARY)) > 0", f.Error)
	}
	if f.Shape != "" {
		w.Add(shapeOf(headlineOf(t.Error))+" = ?", f.Shape)
	}
	if f.Named != "" {
		w.Add("LOCATE(LOWER(?), LOWER("+AnyText(t.Handler)+")) > 0", f.Named)
	}
	if f.Payload != "" {
		w.addPayload(t.Payload, f.Payload)
	}
	return Matches{table: t, Where: w}
}

// WithStatus narrows them to the rows whose column has one of the values, if any are given.
// A job that an operator has cancelled may be stored as buried or failed, and is found as Canceled too.
func (m *Matches) WithStatus(column string, values []string) {
	var isOne Where
	isOne.AddIn(column, values)
	if slices.Contains(values, Canceled) {
		m.Where.Add("("+isOne.String()+" OR "+m.table.Error+" LIKE '%"+jobs.CancelledByOperator+"')", isOne.Args...)
	} else {
		m.Where.Add(isOne.String(), isOne.Args...)
	}
}

const (
	// idsPerLook bounds the rows that one statement goes through, whichever index the server chooses.
	idsPerLook = 20_000
	// listedError is the most bytes of an error that a list has.
	listedError = 2000
)

// Page returns up to limit jobs from those just below an id, or for zero from the newest. next is where to go on, and zero at the end.
func (m Matches) Page(ctx context.Context, below uint64, limit int) (rows []JobSummary, next uint64, err error) {
	t := m.table
	if below == 0 {
		below = math.MaxUint64
	}
	var top uint64
	_, err = t.DB.One(ctx, fmt.Sprintf(`SELECT COALESCE(MAX(%s), 0) FROM %s WHERE %s AND %[1]s < %[4]d`, t.ID, t.From, m.ByIndex, below), m.ByIndex.Args, &top)
	if top == 0 {
		return nil, 0, err
	}
	bottom := top - min(top, idsPerLook-1)
	rows, err = m.Summaries(ctx, fmt.Sprintf(`%s BETWEEN %d AND %d`, t.ID, bottom, top), t.ID+` DESC`, limit)
	if len(rows) == limit {
		bottom = rows[limit-1].ID
	}
	return rows, bottom, err
}

// Summaries returns the first of those that also meet a condition, in an order.
func (m Matches) Summaries(ctx context.Context, also, order string, limit int) ([]JobSummary, error) {
	t := m.table
	query := fmt.Sprintf(`SELECT %s, LEFT(%s, %d), %s, COALESCE(LEFT(%s, %d), ''), %s FROM %s WHERE %s AND %s ORDER BY %s LIMIT %d`,
		t.summary(), t.Error, listedError+1, t.FailedAt, t.Payload, readPayload, t.Stamp, t.From, also, m.Where, order, limit)
	rows, err := Collect(ctx, t.DB, query, m.Where.Args, func(j *JobSummary) []any {
		j.Source = t.Source.Name()
		return []any{&j.ID, &j.Queue, &j.Handler, &j.Status, &j.Attempts, &j.Priority, &j.CreatedAt, &j.Error, &j.FailedAt, &j.Payload, &j.Stamp}
	})
	for i, row := range rows {
		rows[i].Payload = Brief(row.Payload)
		if row.Error != nil {
			*row.Error = jobs.CleanText(*row.Error, listedError)
		}
	}
	return rows, err
}

// States returns those of the highest ids.
func (m Matches) States(ctx context.Context, limit int) (States, error) {
	t := m.table
	states := States{}
	query := fmt.Sprintf(`SELECT %s, %s, %s FROM %s WHERE %s ORDER BY %[1]s DESC LIMIT %[6]d`, t.ID, t.Status, t.Stamp, t.From, m.Where, limit)
	return states, t.DB.Each(ctx, query, m.Where.Args, func(rows *sql.Rows) error {
		var id uint64
		var state State
		err := rows.Scan(&id, &state.Status, &state.Stamp)
		states[id] = state
		return err
	})
}

// mostGrouped is how many of a source's latest failures are grouped. No index has their times, so they are sought among the mostSorted newest jobs.
const mostGrouped, mostSorted = 10_000, 100_000

// Groups is for a table of failed jobs. isPartial says that it has more than were grouped.
func (m Matches) Groups(ctx context.Context, status string) (groups []FailureGroup, isPartial bool, err error) {
	t := m.table
	// Errors are costly to read, so it first finds where the latest begin.
	newest := fmt.Sprintf(`SELECT %s AS id, %s AS failed_at FROM %s WHERE %s ORDER BY %[1]s DESC LIMIT %[5]d`, t.ID, t.FailedAt, t.From, m.Where, mostSorted)
	var lowestID uint64
	_, err = t.DB.One(ctx, fmt.Sprintf(`SELECT COALESCE(MIN(id), 0) FROM (SELECT id FROM (%s) newest ORDER BY failed_at DESC, id DESC LIMIT %d) latest`, newest, mostGrouped),
		m.Where.Args, &lowestID)
	if err != nil || lowestID == 0 {
		return nil, false, err
	}
	m.Where.Add(t.ID+" >= ?", lowestID)
	// The names are compared as the filter compares them, so that a group's link lists the same jobs.
	latest := fmt.Sprintf(`SELECT %s AS id, %s AS handler, %s AS error, %s AS failed_at, %s AS touched_at, %s AS may_retry
		FROM %s WHERE %s ORDER BY failed_at DESC LIMIT %d`,
		t.ID, t.Handler, headlineOf(t.Error), t.FailedAt, t.TouchedAt, t.MayRetry, t.From, m.Where, mostGrouped)
	const newestID = `CAST(RIGHT(MAX(CONCAT(COALESCE(CAST(touched_at AS CHAR), '0'), LPAD(id, 20, '0'))), 20) AS UNSIGNED)`
	query := `SELECT handler, ` + shapeOf("error") + ` AS shape, COUNT(*), COALESCE(CAST(MIN(failed_at) AS CHAR), ''), COALESCE(CAST(MAX(failed_at) AS CHAR), ''),
		` + newestID + `, MAX(error), MIN(error) <> MAX(error), MAX(may_retry) FROM (` + latest + `) failed GROUP BY handler, shape`
	groups, err = Collect(ctx, t.DB, query, m.Where.Args, func(g *FailureGroup) []any {
		g.Source, g.Status = t.Source.Name(), status
		return []any{&g.Handler, &g.Shape, &g.Count, &g.First, &g.Last, &g.NewestID, &g.Example, &g.Differs, &g.MayRetry}
	})
	var grouped int64
	for _, group := range groups {
		grouped += group.Count
	}
	return groups, grouped == mostGrouped, err
}
