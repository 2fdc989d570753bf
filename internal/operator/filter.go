package operator

import (
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
)

// Filter picks jobs. Its zero value picks all.
type Filter struct {
	// Queues narrows Queuety's jobs alone.
	Queues   []string
	Statuses []string
	Handlers []string
	IDs      []uint64
	// Error is a part of the job's last error, in any letter case. Shape is the whole of a FailureGroup's.
	Error, Shape string
	// Since and Until bound when the job was last touched: added, started, failed or completed.
	Since, Until Moment
}

// Moment is a time, or how long ago. The zero value is none.
type Moment struct {
	At  time.Time
	Ago time.Duration
}

// IsZero reports whether none was given.
func (m Moment) IsZero() bool { return m.At.IsZero() && m.Ago == 0 }

// From is the time that it stands for.
func (m Moment) From(now time.Time) time.Time {
	if m.At.IsZero() {
		return now.Add(-m.Ago)
	}
	return m.At
}

// Allows reports whether jobs of the status may match.
func (f Filter) Allows(status string) bool {
	return len(f.Statuses) == 0 || slices.Contains(f.Statuses, status)
}

func (f Filter) asksOfError() bool { return f.Error != "" || f.Shape != "" }

// columns is the SQL for what a filter asks of a source's rows.
type columns struct {
	// error is NULL for a job that has none.
	id, handler, error, touchedAt string
}

// where is a condition that is being put together.
type where struct {
	parts []string
	args  []any
}

func (w *where) add(condition string, args ...any) {
	w.parts, w.args = append(w.parts, condition), append(w.args, args...)
}

func (w *where) addIn(column string, values []string) {
	if len(values) > 0 {
		w.add(column+" IN ("+sqltext.Placeholders(len(values))+")", sqltext.Args(values)...)
	}
}

func (w where) String() string { return strings.Join(append([]string{"TRUE"}, w.parts...), " AND ") }

// addFilter adds all but its queues and statuses. now is by the clock that has stamped the rows.
func (w *where) addFilter(f Filter, of columns, now time.Time) {
	w.addIn(of.handler, f.Handlers)
	if len(f.IDs) > 0 {
		w.add(of.id + " IN (" + sqltext.IDList(f.IDs) + ")")
	}
	if !f.Since.IsZero() {
		w.add(of.touchedAt+" >= ?", dateTime(f.Since.From(now)))
	}
	if !f.Until.IsZero() {
		w.add(of.touchedAt+" <= ?", dateTime(f.Until.From(now)))
	}
	if f.Error != "" {
		// By bytes, since the tables' collations take any emoji for any other.
		w.add("LOCATE(CAST(LOWER(?) AS BINARY), CAST(LOWER("+anyText(of.error)+") AS BINARY)) > 0", f.Error)
	}
	if f.Shape != "" {
		w.add(shapeOf(of.error)+" = ?", f.Shape)
	}
}

// anyText lets columns of different character sets and collations be compared, as an old site has them.
func anyText(expression string) string { return "CONVERT(" + expression + " USING utf8mb4)" }

func dateTime(t time.Time) string { return t.UTC().Format(time.DateTime) }
