package model

import "time"

// MaxOffer is the most ids that one offer holds.
const MaxOffer = 24

// Step is one commit of a worker: settle the job that it holds, claim another, or both.
type Step struct {
	Result  *Result
	Offer   []uint64 // ascending; the first that is still claimable is taken
	Context string   // JSON for the claimed job's log rows
	Budgets Budgets
	// Inspect sees the locked row and returns its rate limit, or a reason to leave it.
	Inspect func(*Job) (Rate, Reason)
}

// Progress is what a Step did.
type Progress struct {
	Recorded bool // the result was written; false if the claim was lost or the row was changed
	Job      *Job
	Deferred *Deferral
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
	Job *Job
	// Outcome is what the dead worker had already written, if anything.
	Outcome Outcome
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

// Duty is a piece of the site's code that must follow a job's outcome. It is noted in the database,
// so that whoever adopts the claim knows what is left to do.
type Duty string

// The duties. The last three are a batch's callbacks, in their order and under the plugin's names.
const (
	DutyBurial   Duty = "burial" // failed(), a chain's catch, and failing the workflow or state machine
	DutyWorkflow Duty = "workflow"
	DutyCatch    Duty = "catch"
	DutyThen     Duty = "then"
	DutyFinally  Duty = "finally"
)

// Chores is the plugin's periodic work that is due, by row id.
type Chores struct {
	Schedules, Deadlines, Batches []uint64
}
