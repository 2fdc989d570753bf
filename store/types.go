package store

import (
	"encoding/json"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// QueueStatus is one row of the status command.
type QueueStatus struct {
	Queue      string `json:"queue"`
	Pending    int64  `json:"pending"`
	Claimable  int64  `json:"claimable"`
	Delayed    int64  `json:"delayed"`
	OverBudget int64  `json:"over_budget"`
	Processing int64  `json:"processing"`
	Completed  int64  `json:"completed"`
	Failed     int64  `json:"failed"`
	Buried     int64  `json:"buried"`
	Paused     bool   `json:"paused"`
	OldestS    *int64 `json:"oldest_s"` // how long the oldest claimable job has been due
}

// Record is a row for people to read: its columns in order, with nil for NULL.
type Record struct {
	Columns []string
	Values  []any
}

// Get returns the value of a column.
func (r Record) Get(column string) any {
	for i, name := range r.Columns {
		if name == column {
			return r.Values[i]
		}
	}
	return nil
}

// MarshalJSON writes an object that keeps the order of the columns.
func (r Record) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, column := range r.Columns {
		pair, err := json.Marshal(map[string]any{column: r.Values[i]})
		if err != nil {
			return nil, err
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, pair[1:len(pair)-1]...)
	}
	return append(out, '}'), nil
}

// Tally is work that a machine did.
type Tally struct {
	Jobs      int64 `json:"jobs"`
	Failed    int64 `json:"failed"`
	WorkingUS int64 `json:"working_us"`
	WaitingUS int64 `json:"waiting_us"`
	QueuedS   int64 `json:"queued_s"`
}

// Machine is one pool in the fleet view.
type Machine struct {
	Machine string `json:"machine"`
	Run     string `json:"run"`
	Queues  string `json:"queues"`
	Tally
	QuietS    float64         `json:"quiet_s"`
	WrittenAt string          `json:"written_at"`
	Reading   json.RawMessage `json:"reading"`
}

// Server is what doctor needs to know of the database server.
type Server struct {
	Version         string
	UTCOffsetS      int64
	StatementBinlog bool
	ReadOnly        bool
	Galera          bool
}

// ConnectionLimit is the server's or the account's limit, whichever has fewer connections free.
type ConnectionLimit struct {
	Name      string // of the setting
	Most      int
	Available int // those that are free, and those that the store which asks has open
}

// Step is one commit of a worker: settle the job that it holds, claim another, or both.
type Step struct {
	Result  *jobs.Result
	Offer   []uint64 // ascending; the first that is still claimable is taken
	Context string   // JSON for the claimed job's log rows
	Budgets jobs.Budgets
	// Inspect sees the locked row and returns its rate limit, or a reason to leave it.
	Inspect func(*jobs.Job) (jobs.Rate, jobs.Reason)
}

// Committed is what a Step did.
type Committed struct {
	Recorded bool // the result was written; false if the claim was lost or the row was changed
	Job      *jobs.Job
	Deferred *jobs.Deferral
	// Unlogged is why the server would not take the log rows, which were then left out.
	Unlogged error
}

// Orphan is a job whose worker may be gone.
type Orphan struct {
	Owner, Token uint64 // zero for a row that one of the plugin's workers held
	JobID        uint64
	// Expiry changes with each renewal, and is compared with no clock.
	Expiry string
	// Left is the time to that expiry by the database's clock, which may have been stepped.
	Left time.Duration
	// HandedOver says that the holder has given the claim up, for any pool to finish.
	HandedOver bool
}

// Adoption is an orphan that a session now holds.
type Adoption struct {
	Job *jobs.Job
	// Outcome is what the dead worker had already written, if anything.
	Outcome jobs.Outcome
}

// Standing is what the database holds of a claimed job, for an attempt that was cut short.
type Standing struct {
	// Running says that the row is still in processing under this attempt.
	Running bool
	Status  string
	Error   string
	// BurialLogged says that the log has this attempt's buried row.
	BurialLogged bool
	// Refunds is how often this attempt has been given back.
	Refunds int
	// NotedLocks says that the holder noted the middleware's locks that it took.
	NotedLocks bool
	// OthersLocks is the owners of the middleware's locks that other jobs have noted.
	OthersLocks []string
}

// Chores is the plugin's periodic work that is due, by row id.
type Chores struct {
	Schedules, Deadlines, Batches []uint64
}
