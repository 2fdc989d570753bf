package report

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
)

// Series is work that recurs.
type Series struct {
	Place
	Source jobs.Source
	// Group is that of an action.
	Handler, Group string
	// Payload is readable, and may be cut. Recurs says how often, in words or as a cron expression.
	Payload, Recurs string
	// NextAt is as the tables have it, and empty if the series is switched off. NextID is zero unless the next run is a job already.
	NextAt string
	NextID uint64
	// StoppedID is the failed job after which the series has not gone on, and StoppedAt when that ran.
	StoppedID uint64
	StoppedAt string
}

// LastRun is when a job of a handler last completed.
type LastRun struct {
	Place
	Source  jobs.Source
	Handler string
	At      time.Time
	// Usual is how long its latest runs have taken, or nil if that is not known.
	Usual *time.Duration
}

// Every words an interval.
func Every(seconds int64) string { return "every " + timetext.Span(time.Duration(seconds)*time.Second) }
