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
	// Schedule is set if it is one of the pool's own.
	Schedule *Schedule
}

// Schedule is what only the pool's own series have. Its times are as the tables have them, or empty.
type Schedule struct {
	Name, Queue, CatchUp string
	// MissedAt is the first of the ticks that have lately been left without a job, and Fault why none can be added.
	SucceededAt, MissedAt, Fault string
	// AwaitedID is its last job, if a tick is due and waits for that.
	AwaitedID uint64
	IsOverdue bool
	// FailedID is the latest of its jobs to be buried. IsFailing says that it still is, and that none has completed since.
	FailedID  uint64
	IsFailing bool
}

// ScheduleSet is a schedule that has just been added or updated.
type ScheduleSet struct {
	IsNew, IsPaused, IsDue bool
	// UnfinishedID is its last job, until that has ended.
	UnfinishedID uint64
	Recurs       string
	// Ticks is the next few that are yet to come, in its time zone.
	Ticks []time.Time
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
