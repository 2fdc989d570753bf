package operator

import (
	"context"
	"database/sql"
	"fmt"
	"math"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// jobTable is the rows of a source that match a filter. It is how Queuety's jobs, actions and failed events are listed alike.
type jobTable struct {
	db     *client.DB
	source jobs.Source
	// from is the table.
	from string
	// summary is the columns of a JobSummary, from the id to the time of creation.
	summary string
	columns
	failedAt, status, stamp string
	// byIndex is a part of where that an index can find the highest id for.
	byIndex, where where
}

const (
	// idsPerLook bounds the rows that one statement goes through, whichever index the server chooses.
	idsPerLook = 20_000
	// listedError is the most bytes of an error that a list has.
	listedError = 2000
)

// page returns up to limit jobs from those just below an id, or for zero from the newest. next is where to go on, and zero at the end.
func (t jobTable) page(ctx context.Context, below uint64, limit int) (rows []JobSummary, next uint64, err error) {
	if below == 0 {
		below = math.MaxUint64
	}
	var top uint64
	_, err = t.db.One(ctx, fmt.Sprintf(`SELECT COALESCE(MAX(%s), 0) FROM %s WHERE %s AND %[1]s < %[4]d`, t.id, t.from, t.byIndex, below), t.byIndex.args, &top)
	if top == 0 {
		return nil, 0, err
	}
	bottom := top - min(top, idsPerLook-1)
	rows, err = t.summaries(ctx, fmt.Sprintf(`%s BETWEEN %d AND %d`, t.id, bottom, top), t.id+` DESC`, limit)
	if len(rows) == limit {
		bottom = rows[limit-1].ID
	}
	return rows, bottom, err
}

func (t jobTable) summaries(ctx context.Context, also, order string, limit int) ([]JobSummary, error) {
	query := fmt.Sprintf(`SELECT %s, LEFT(%s, %d), %s, %s FROM %s WHERE %s AND %s ORDER BY %s LIMIT %d`,
		t.summary, t.error, listedError+1, t.failedAt, t.stamp, t.from, also, t.where, order, limit)
	rows, err := collect(ctx, t.db, query, t.where.args, func(j *JobSummary) []any {
		j.Source = t.source.Name()
		return []any{&j.ID, &j.Queue, &j.Handler, &j.Status, &j.Attempts, &j.Priority, &j.CreatedAt, &j.Error, &j.FailedAt, &j.Stamp}
	})
	for _, row := range rows {
		if row.Error != nil {
			*row.Error = jobs.CleanText(*row.Error, listedError)
		}
	}
	return rows, err
}

// states returns those of the highest ids.
func (t jobTable) states(ctx context.Context, limit int) (States, error) {
	states := States{}
	query := fmt.Sprintf(`SELECT %s, %s, %s FROM %s WHERE %s ORDER BY %[1]s DESC LIMIT %[6]d`, t.id, t.status, t.stamp, t.from, t.where, limit)
	return states, t.db.Each(ctx, query, t.where.args, func(rows *sql.Rows) error {
		var id uint64
		var state State
		err := rows.Scan(&id, &state.Status, &state.Stamp)
		states[id] = state
		return err
	})
}

// mostGrouped is how many of a source's latest failures are grouped. No index has their times, so they are sought among the mostSorted newest jobs.
const mostGrouped, mostSorted = 20_000, 100_000

// groups is for a table of failed jobs. isPartial says that it has more than were grouped.
func (t jobTable) groups(ctx context.Context, status string) (groups []FailureGroup, isPartial bool, err error) {
	var tooOld uint64
	if _, err := t.db.One(ctx, fmt.Sprintf(`SELECT %s FROM %s WHERE %s ORDER BY %[1]s DESC LIMIT 1 OFFSET %[4]d`, t.id, t.from, t.where, mostSorted), t.where.args, &tooOld); err != nil {
		return nil, false, err
	}
	t.where.add(t.id+" > ?", tooOld)
	// The names are compared as the filter compares them, so that a group's link lists the same jobs.
	query := fmt.Sprintf(`SELECT handler, %s AS shape, COUNT(*), COALESCE(CAST(MIN(failed_at) AS CHAR), ''), COALESCE(CAST(MAX(failed_at) AS CHAR), ''), MAX(id),
		MAX(error), MIN(error) <> MAX(error)
		FROM (SELECT %s AS id, %s AS handler, LEFT(%s, 200) AS error, %s AS failed_at FROM %s WHERE %s ORDER BY failed_at DESC LIMIT %d) failed
		GROUP BY handler, shape`, shapeOf("error"), t.id, t.handler, t.error, t.failedAt, t.from, t.where, mostGrouped)
	groups, err = collect(ctx, t.db, query, t.where.args, func(g *FailureGroup) []any {
		g.Source, g.Status = t.source.Name(), status
		return []any{&g.Handler, &g.Shape, &g.Count, &g.First, &g.Last, &g.NewestID, &g.Example, &g.Differs}
	})
	var grouped int64
	for _, group := range groups {
		grouped += group.Count
	}
	return groups, grouped == mostGrouped, err
}
