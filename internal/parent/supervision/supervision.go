// Package supervision is what the supervisor is given to work with. It stands apart from package
// pool so that it can change without breaking an exported name.
package supervision

import (
	"time"

	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/parent/backlog"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// Config is everything that a pool needs.
type Config struct {
	Settings *settings.Settings
	// Flush ends the pool once nothing runs and nothing can start.
	Flush    bool
	Child    string
	Start    wire.Start
	Backlog  *backlog.Backlog
	Memory   *memory.Reader
	Observer backlog.Observer
	Log      *slog.Logger
	Upkeep   Upkeep
	Database Database
	Limits   []Limit
	// Context returns the JSON that says, in a job's log rows, where it ran.
	Context func(PoolState) string
}

// Upkeep is the database work that the supervisor leaves to others.
type Upkeep interface {
	// Settle settles what a dead child held, however long that takes, and accounts for it if there was anything.
	Settle(jobs.Death) *jobs.Finished
	// Learn names the handlers that are written in Go.
	Learn(goHandlers []string)
	// Stop ends housekeeping and the recovery of other pools' jobs, after what is under way.
	Stop()
	// Abort ends the site's code that is under way, and lets no more start.
	Abort()
	// Working reports whether a chore or a job's hooks are under way, which a drain waits for as for a job.
	Working() bool
	// EndRunner ends what one of its PHP processes is running, and reports whether pid is one that runs something.
	EndRunner(pid int, why *jobs.Failure) bool
}

// Database is what is known of whether workers can use the database.
type Database interface {
	// Trouble is why they cannot, if they cannot, and else since when they have been able to.
	Trouble() (trouble Trouble, wellSince time.Time)
	// Failed takes an error that a worker has met.
	Failed(message string, permanent bool)
}
