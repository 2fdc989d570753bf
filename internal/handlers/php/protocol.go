// Package php runs the resident PHP process that has the site loaded. Its PHP half is in runner/.
package php

import (
	"encoding/json"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Report is what a runner says of its site. The database is there even if the boot failed after
// wp-config.php had been read.
type Report struct {
	Database      *Database                  `json:"database"`
	Tables        database.Tables            `json:"tables"`
	Constants     map[string]json.RawMessage `json:"constants"`
	PHPVersion    string                     `json:"php_version"`
	PluginVersion string                     `json:"plugin_version"`
	Heap          int64                      `json:"heap"`
	// TablePrefix comes between the database's prefix and each table's name.
	TablePrefix string `json:"table_prefix"`
	// SiteInNetwork is the URL that selects the site, if it is one of a network.
	SiteInNetwork string `json:"site_in_network"`
	// CronTakesJobs says that the plugin runs a job of the default queue whenever WP-Cron runs.
	CronTakesJobs bool `json:"cron_takes_jobs"`
	// CronIsReplaced says that the site has called the plugin's replace_wp_cron().
	CronIsReplaced bool `json:"cron_is_replaced"`
}

// Database is the site's own database.
type Database struct {
	database.Login
	Prefix string `json:"prefix"`
}

// BootError says why a site did not load.
type BootError struct {
	Message string `json:"message"`
	// Refused says that waiting will not help: the plugin is missing, or the site is the wrong one.
	Refused  bool      `json:"refused"`
	Database *Database `json:"database"`
}

func (e *BootError) Error() string { return e.Message }

// The operations of a Request.
const (
	OpPing     = "ping"     // are both connections alive?
	OpRehearse = "rehearse" // can the plugin use its tables?
	OpDescribe = "describe" // what does Handler's class set?
	OpRun      = "run"      // run Job
	OpFail     = "fail"     // do the plugin's bookkeeping for Job's Failure, without running it
	OpConclude = "conclude" // do it for a Job that succeeded outside PHP
	OpCallback = "callback" // run the Callback of Job's batch
	OpWorkflow = "workflow" // do what a process that was cut short has left undone for Job's workflow
	OpSchedule = "schedule" // fire schedule ID if it is due
	OpDeadline = "deadline" // enforce the deadline of workflow ID
	OpOverdue  = "overdue"  // fail workflow ID without its deadline handler
)

// Request is one operation. A job's payload follows it on the pipe, as bytes.
type Request struct {
	Op          string        `json:"op"`
	ID          uint64        `json:"id,omitempty"`
	Handler     string        `json:"handler,omitempty"`
	Job         *jobs.Job     `json:"job,omitempty"`
	PayloadSize int           `json:"payload_size,omitempty"`
	Runtime     *Runtime      `json:"runtime,omitempty"`
	Context     string        `json:"context,omitempty"`
	Failure     *jobs.Failure `json:"failure,omitempty"`
	// Bare keeps the handler's class from being loaded.
	Bare       bool  `json:"bare,omitempty"`
	DurationMS int64 `json:"duration_ms,omitempty"`
	// Mark is what the runner's connections are to be found by, should it be killed.
	Mark     string    `json:"mark,omitempty"`
	Callback jobs.Duty `json:"callback,omitempty"`
	// DeadCompensations have killed PHP or run out of time, and are passed over.
	DeadCompensations []Compensation `json:"dead_compensations,omitempty"`
	// GuessLocks is for a job whose holder did not note its middleware's locks. Those of OthersLocks are not its.
	GuessLocks  bool     `json:"guess_locks,omitempty"`
	OthersLocks []string `json:"others_locks,omitempty"`
}

// Runtime is the effective policy, as the plugin's __queuety_runtime.
type Runtime struct {
	TimeoutSeconds int64   `json:"timeout_seconds"`
	MaxAttempts    int     `json:"max_attempts"`
	Backoff        []int64 `json:"backoff"`
}

// Reply ends an operation.
type Reply struct {
	Class     jobs.Overrides `json:"class"`
	Result    jobs.Result    `json:"result"`
	Lost      bool           `json:"lost"`     // a Question was answered with Lost
	Deferred  bool           `json:"deferred"` // rate-limiting middleware turned the job away
	Error     string         `json:"error"`    // what escaped from the plugin
	Cut       string         `json:"cut"`      // the outage that kept the job from running to its end
	Busy      bool           `json:"busy"`     // another pool is enforcing a deadline, so this one has not
	Refusal   string         `json:"refusal"`  // a permanent error on one of the plugin's tables
	Faults    []string       `json:"faults"`   // what a rehearsal has found
	WorkingUS int64          `json:"working_us"`
	PeakKB    int64          `json:"peak_kb"`
	Heap      int64          `json:"heap"`
	Dropped   bool           `json:"dropped"` // a connection is gone, so the runner must be replaced
}

// Question is what a runner asks in the middle of a job.
type Question struct {
	Record       *jobs.Result    `json:"record"`       // write this now, if the claim stands
	Turn         *jobs.Overrides `json:"turn"`         // may the job start under this rate limit?
	Lock         *Lock           `json:"lock"`         // note this before middleware takes it
	Outage       bool            `json:"outage"`       // has the database been away or read-only during the job?
	Compensation *Compensation   `json:"compensation"` // this begins now, and gets its own time
}

// Compensation is one entry of a failed workflow's stack.
type Compensation struct {
	Workflow uint64 `json:"workflow"`
	Index    int    `json:"index"`
}

// Lock is a row that middleware adds to the plugin's table of locks.
type Lock struct {
	Table string `json:"table"`
	Owner string `json:"owner"`
}

// Answer answers a Question.
type Answer struct {
	Lost    bool `json:"lost"`
	Limited bool `json:"limited"`
	Outage  bool `json:"outage"`
}

// message is a line from the runner.
type message struct {
	Hello      *Report       `json:"hello"`
	BootFailed *BootError    `json:"boot_failed"`
	Question   *Question     `json:"question"`
	Reply      *Reply        `json:"reply"`
	Dying      *jobs.Failure `json:"dying"`
}
