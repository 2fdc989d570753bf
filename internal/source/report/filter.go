package report

import (
	"slices"
	"time"
)

// Filter picks jobs. Its zero value picks all.
type Filter struct {
	// Queues is only for a source that has queues.
	Queues   []string
	Statuses []string
	Handlers []string
	IDs      []uint64
	// Error is a part of the job's last error, in any letter case. Shape is the whole of a FailureGroup's.
	Error, Shape string
	// Named is a part of the handler's name, and Payload a part of the payload, in any letter case.
	Named, Payload string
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

// AsksOfError reports whether only a job that has an error can match.
func (f Filter) AsksOfError() bool { return f.Error != "" || f.Shape != "" }
