package model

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
}

// Orphan is a job whose worker is gone.
type Orphan struct {
	Owner, Token uint64 // zero for a row that one of the plugin's workers held
	JobID        uint64
}

// Adoption is an orphan that a session now holds.
type Adoption struct {
	Job *Job
	// Outcome is what the dead worker had already written, if anything.
	Outcome Outcome
	// Running says that the row is still in processing under the dead worker's attempt.
	Running bool
}

// Chores is the plugin's periodic work that is due, by row id.
type Chores struct {
	Schedules, Deadlines, Batches []uint64
}
