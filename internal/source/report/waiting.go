package report

import (
	"encoding/json"
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
)

// Waiting is why a pending job has not started.
type Waiting struct {
	Reason jobs.Reason `json:"reason"`
	Text   string      `json:"text"`
	// HeldBy is the jobs of the same source that it waits for.
	HeldBy []uint64 `json:"held_by,omitempty"`
}

// Because words one.
func Because(reason jobs.Reason, format string, args ...any) *Waiting {
	return &Waiting{Reason: reason, Text: fmt.Sprintf(format, args...)}
}

// PausedBy is nil unless one of the pauses is for the job.
func PausedBy(list pauses.List, source jobs.Source, handler, group string) *Waiting {
	pause, isPaused := list.For(handler, group)
	switch {
	case !isPaused:
		return nil
	case pause.Name == pauses.All:
		return Because(jobs.Paused, "The source %s has been paused since %s UTC.", source.Name(), DateTime(pause.Value))
	}
	return Because(jobs.Paused, "%s has been paused since %s UTC.", pause.Name, DateTime(pause.Value))
}

// NotDue takes a time as the tables have it.
func NotDue(due string) *Waiting { return Because(jobs.Delayed, "It is not due until %s UTC.", due) }

// Wait is a pool's verdict on some due jobs: they could not start even if it had a worker free.
// Only the pool knows that, so it publishes those that last.
type Wait struct {
	// SiteID is zero for all the sites that the pool serves.
	SiteID uint64      `json:"site,omitempty"`
	Source jobs.Source `json:"source"`
	Reason jobs.Reason `json:"reason"`
	Text   string      `json:"text"`
	// It is for the job of JobID, or else for those that its source picks out by the JSON in Terms, or else for all.
	JobID uint64 `json:"job,omitempty"`
	Terms string `json:"terms,omitempty"`
}

// WithTerms sets them.
func (w Wait) WithTerms(terms any) Wait {
	text, _ := json.Marshal(terms)
	w.Terms = string(text)
	return w
}

// MemoryIsShort is the text of a wait for jobs.MemoryShort.
const MemoryIsShort = "The pool has too little memory for it beside the jobs that are running."

// ShortOfMemory is the state of a pool that starts no job beside another.
const ShortOfMemory = "memory is short"

// ResidentIsDown is the state of a pool that runs all jobs but that handler's.
const ResidentIsDown = "a resident handler has not started; see the log"
