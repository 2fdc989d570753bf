package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// Inspection is a job with its log.
type Inspection struct {
	// Waiting is nil unless it is pending.
	Waiting *Waiting `json:"waiting,omitempty"`
	Job
	Logs []LogEntry `json:"logs"`
	// LastFailure is nil if no attempt has failed.
	LastFailure *Failure `json:"last_failure,omitempty"`
}

// LogEntry is one of a job's log rows.
type LogEntry struct {
	CreatedAt    string     `json:"created_at"`
	Event        string     `json:"event"`
	Attempt      *int64     `json:"attempt"`
	DurationMS   *int64     `json:"duration_ms"`
	MemoryPeakKB *int64     `json:"memory_peak_kb"`
	ErrorClass   *string    `json:"error_class"`
	Error        *string    `json:"error_message"`
	Context      *MaybeJSON `json:"context"`
	Trace        *string    `json:"error_trace"`
}

// LogContext is what a pool puts in the context of a log row. Its fields are empty for a row of anyone else's.
type LogContext struct {
	Machine string
	Reading json.RawMessage
	Output  string
	// SnoozedSeconds is set in the row of a snooze.
	SnoozedSeconds *int64 `json:"snoozed_seconds"`
}

// Pool reads them, and is for a context that may be nil.
func (m *MaybeJSON) Pool() (context LogContext) {
	if m != nil {
		_ = json.Unmarshal([]byte(*m), &context)
	}
	return context
}

// InWords is the row's event. That of a snooze is stored as debug, since the plugin's table has no word for it.
func (e LogEntry) InWords() string {
	if seconds := e.Context.Pool().SnoozedSeconds; seconds != nil {
		return fmt.Sprint("snoozed for ", time.Duration(*seconds)*time.Second)
	}
	return e.Event
}

// Failure is all that is known of why an attempt failed.
type Failure struct {
	At      string `json:"at"`
	Attempt *int64 `json:"attempt"`
	Class   string `json:"error_class"`
	Error   string `json:"error_message"`
	Trace   string `json:"error_trace"`
	// Output is the end of what the attempt printed.
	Output  string `json:"output"`
	Machine string `json:"machine"`
}

// Failure is nil for a row that has no error.
func (e LogEntry) Failure() *Failure {
	if e.Error == nil {
		return nil
	}
	where := e.Context.Pool()
	return &Failure{
		At: e.CreatedAt, Attempt: e.Attempt, Class: orEmpty(e.ErrorClass), Error: *e.Error, Trace: orEmpty(e.Trace), Output: where.Output, Machine: where.Machine,
	}
}

// FindLastFailure falls back on the job's own error, as when its log has been purged.
func (i *Inspection) FindLastFailure() {
	if i.LastFailure != nil {
		return
	}
	for _, entry := range slices.Backward(i.Logs) {
		isOfTheJob := entry.Event == Failed || entry.Event == Buried
		if failure := entry.Failure(); failure != nil && isOfTheJob {
			i.LastFailure = failure
			return
		}
	}
	if i.Error != nil {
		i.LastFailure = &Failure{At: orEmpty(i.FailedAt), Error: *i.Error}
	}
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
