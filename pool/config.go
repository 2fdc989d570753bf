package pool

import (
	"log/slog"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/capacity"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/scaler"
)

// Config is everything that a pool needs.
type Config struct {
	Size  scaler.Policy
	Lease jobs.Lease
	// OneJob ends the pool after one job, and Flush once nothing runs and nothing can start.
	OneJob, Flush bool
	// IsRationed has it start no job until Ration allows some.
	IsRationed bool
	// DrainTimeout is how long running jobs get to finish in a drain. If it is nil, they get their own timeout.
	DrainTimeout *time.Duration
	// MaxJobs is how many jobs a child runs before it is replaced.
	MaxJobs int
	// Bundle is the most jobs that it claims at once.
	Bundle int
	Memory MemoryConfig

	// Program is what a child runs, and Start what it is told.
	Program string
	Start   wire.Start

	Backlog Backlog
	// BootOf is the kind of PHP process that a source's jobs need, as their offers name it.
	BootOf func(jobs.Source) string
	// OnAbort, if set, is what the log says of the running jobs that are ended.
	OnAbort string
	// Sites is nil in a pool that has no network.
	Sites      Sites
	Background Background
	Database   Database
	Limits     []capacity.Limit
	Observer   Observer
	Log        *slog.Logger
	// Settle settles what a dead child held, however long that takes, and accounts for each job.
	Settle func(jobs.Death) []*jobs.Finished
	// BeforeReload, if set, is called before a reload starts its first child. It must not block.
	BeforeReload func()
	// AfterSignal, if set, is called once Status shows what a signal has begun. It must not block.
	AfterSignal func()
	// LogContext returns the JSON that says, in a job's log rows, where it ran.
	LogContext func(*Status) string
}

func (c *Config) endsByItself() bool { return c.OneJob || c.Flush }

// MemoryConfig is how memory is read and shared out. Sizes are in bytes.
type MemoryConfig struct {
	// Read takes a reading. Without measureTrees it keeps the processes' sizes of the last one.
	Read func(last memory.Reading, measureTrees bool) memory.Reading
	// Reserve is the headroom that must stay free.
	Reserve int64
	// SiteSize is the size of a PHP process that has loaded the site, and SiteHeap the heap in that. They stand in until a child has been measured.
	SiteSize, SiteHeap int64
	// MaxPerChild is what a child may grow to, and JobHeadroom how much of that a job should leave free.
	MaxPerChild, JobHeadroom int64
}

// Backlog is where jobs come from. Package schedule describes the methods.
type Backlog interface {
	Changed() <-chan struct{}
	Contact() source.Contact
	Startable(now time.Time, limit int) (count int, known bool)
	Exhausted(now, since time.Time) bool
	// Expected is the sources that a new child is likely to get a job of. It is never empty.
	Expected(now time.Time) jobs.Sources

	Take(now time.Time, after *source.Offer) *source.Offer
	Resolve(now time.Time, offer *source.Offer, event source.Event)

	Follow(now time.Time, finished *jobs.Finished, hurry bool)
	SetChild(*wire.Ready)
	SetRoom(source.MemoryRoom)
}

// Sites is what keeps track of a network's sites.
type Sites interface {
	// Hear takes in what a child has found of one.
	Hear(now time.Time, news *wire.SiteNews)
	Count() SiteCount
}

// SiteCount is how many sites a pool serves, how many of those it is working on, and how many have jobs that cannot be run.
type SiteCount struct {
	Served, Open, Failing int
	// NoneLoads says that the trouble is the whole network's, as after a broken deploy.
	NoneLoads bool
}

// Background is the parent's own work, which a drain and the memory guard treat as they do a job.
type Background interface {
	// Working reports whether any is under way.
	Working() bool
	// LastEnded is when a piece of it last ended.
	LastEnded() time.Time
	// Stop lets no more begin.
	Stop()
	// Abort ends the site's code that is under way.
	Abort()
	// EndPHP ends what one of its PHP processes is running, and reports whether pid is one that runs something.
	EndPHP(pid int, why *jobs.Failure) bool
}

// Database is what is known of whether children can use the database.
type Database interface {
	// Trouble is why they cannot, if they cannot, and else since when they have been able to.
	Trouble() (trouble Trouble, wellSince time.Time)
	// Failed takes an error that a child has met.
	Failed(message string, permanent bool)
}

// Observer hears what happens in a pool. Its methods must not block.
type Observer interface {
	Finished(jobs.Finished)
	Deferred(jobs.Reason)
	Exited(reason string)
	SpawnRefused(resource string)
	DatabaseError()
}
