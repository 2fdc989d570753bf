package source

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// This file has what a source's Reports may also be, and then what its Driver may. Each says what comes of doing without.
// Three more stand apart, for what they must link: operator.Dispatcher and operator.ScheduleKeeper, and checkup.Examiner for doctor.

// LiveReports is for the metrics and the pages, which ask every second or two. Without it they use Count and Page.
type LiveReports interface {
	// Backlog is Count for the pending jobs alone, at a cost that does not grow with the history.
	Backlog(ctx context.Context, queues []string) ([]report.QueueStatus, error)
	// Running returns the first of the jobs that are running. It reads no payload.
	Running(ctx context.Context, queues []string) ([]report.RunningJob, error)
}

// OverdueReports spares the pools from counting, every few seconds, a backlog that is too young to be late.
type OverdueReports interface {
	// Overdue is Backlog for all queues. It may return nothing if no pending job has been due for that long, and none is over budget.
	Overdue(ctx context.Context, late time.Duration) ([]report.QueueStatus, error)
}

// FailureReports is about the jobs that are buried or failed now. Without it the pages' lists of those leave the source out.
type FailureReports interface {
	// Failures groups those that match. isPartial says that there are more than were grouped.
	Failures(ctx context.Context, f report.Filter) (groups []report.FailureGroup, isPartial bool, err error)
	// Buried counts them, and returns the latest few. It reads no payload.
	Buried(ctx context.Context, queues []string) (report.BuriedNow, error)
}

// JobChanger retries, cancels, buries and deletes. Without it those commands are refused, and a job's page has no buttons.
type JobChanger interface {
	// States says how the newest of the jobs that match stand.
	States(ctx context.Context, f report.Filter, limit int) (report.States, error)
	// Apply makes a change. One job's refusal stops no other, and to bury a job that has been given up already is no refusal.
	// With an error, the result still has what was done until then.
	Apply(ctx context.Context, change report.Change) (report.Changed, error)
}

// QueueReports is for a source whose description says that it HasQueues.
type QueueReports interface {
	// Queues lists up to limit of those that have any job.
	Queues(ctx context.Context, limit int) ([]string, error)
	// HasQueue reports whether any job is in that one.
	HasQueue(ctx context.Context, queue string) (bool, error)
	// SetPaused pauses or resumes it.
	SetPaused(ctx context.Context, queue string, paused bool) error
}

// Pausable can have its handlers paused. Without it pause refuses the source.
type Pausable interface {
	Pauses() pauses.Table
	// SetPause is Table.Set, on a site that may yet lack the table.
	SetPause(ctx context.Context, name string, paused bool) error
}

// WaitingReports says why a pending job waits. Without it only the pools' own state is given as a reason.
type WaitingReports interface {
	// Blocked tries the conditions by which a pool finds jobs, and returns the first that the job does not meet, or nil.
	Blocked(ctx context.Context, job *report.Job) (*report.Waiting, error)
	// HeldBy takes a wait that has Terms. It reports whether that is for the job, and which running jobs cause it.
	HeldBy(ctx context.Context, job *report.Job, wait report.Wait) (applies bool, holders []uint64, err error)
}

// RecurringReports lists the work that recurs.
type RecurringReports interface {
	// Recurring lists the series of those handlers, or of all for none.
	Recurring(ctx context.Context, handlers []string) ([]report.Series, error)
}

// MissReports is for a source that has schedules of the pool's own.
type MissReports interface {
	// Missing lists those that have missed a tick lately, cannot add their job, or have had one due for longer than late.
	Missing(ctx context.Context, late time.Duration) ([]report.Series, error)
}

// WorkflowReports is for a source whose jobs may have a WorkflowID or a BatchID. Each method returns nil if there is no such one.
type WorkflowReports interface {
	Workflow(ctx context.Context, id uint64) (*report.Workflow, error)
	Batch(ctx context.Context, id uint64) (*report.Batch, error)
}

// JobPurger deletes old rows. Without it purge is refused.
type JobPurger interface {
	// CountOld counts the rows that Purge would look at.
	CountOld(ctx context.Context, purge report.Purge) (int64, error)
	// Purge deletes in small transactions. With an error, the result still has what was done until then.
	Purge(ctx context.Context, purge report.Purge) (report.Purged, error)
	// Growth measures the tables that it trims. A row is old from that age.
	Growth(ctx context.Context, age time.Duration) ([]report.Growth, error)
}

// StatsReporter is a Driver that keeps figures of the attempts that have ended. Without it stats leaves its sources out.
// It gets all its sources of all the sites at once, since one table may have their figures.
type StatsReporter interface {
	AddStats(ctx context.Context, of []report.SiteSource, queues []string, since report.Moment, into *report.Tallies) error
}

// RunReporter is a Driver that knows when a handler's job last completed. Without it --expect never finds one of its jobs.
// Like a StatsReporter, it gets all its sources of all the sites at once.
type RunReporter interface {
	LastRuns(ctx context.Context, of []report.SiteSource, handlers []string) ([]report.LastRun, error)
}

// ClaimReporter is a Driver that can tell which sites of a network have any claim of its own.
// Without it recover boots each site that has one of its sources.
type ClaimReporter interface {
	ClaimedSites(ctx context.Context, network report.SiteDB) (siteIDs []uint64, err error)
}
