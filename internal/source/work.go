package source

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/attempt"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// This file is what every source needs to have its jobs run. work_child.go has what only some need, and work_recovery.go the parent's side.

// Worker is the child's and recovery's part of a Driver.
type Worker interface {
	// OpenWork is called once, as a child starts, and connects to nothing: client.Open takes Start.Database, and claims.Connect takes
	// that and Start.Owner. It returns nil if the pool can offer none of the driver's jobs.
	OpenWork(*Child) (Work, error)
	// OpenLedger is called in the parent for each site, and reads nothing. It returns nil if the driver can have no claim there.
	OpenLedger(*Recovery) Ledger
}

// Holder is a connection of its own, and the one claim that it may hold. The claim is stored under a key that nobody else
// has, its owner, and expires Lease.Expiry after it was last written. A call that has failed is made again, so each must be safe to repeat.
//
// It may also be an attempt.Toucher.
type Holder interface {
	// Renew extends the claim, or returns jobs.ErrClaimLost. It is called beside the other methods, by another goroutine.
	Renew() error
	// Finish decides what is to be written for the held job, given how its run has ended, and does what must come before that.
	// An error says that the database did not take a write. A failure that is not retried has the outcome Buried, whatever the source calls it.
	Finish(*attempt.Attempt, jobs.Ending) (jobs.Result, error)
	// Advance is one commit. It writes the held job's result if the claim still stands, claims an offered job, or does both.
	Advance(Step) (Committed, error)
	// InDoubt reports whether the last Advance has failed and may yet have committed. It is then called again, if need be with an empty Step.
	// That call must read what the owner holds, and answer as the lost one would have: Recorded, and Claimed for a claim that it finds.
	InDoubt() bool
	// Close leaves a claim that is still held to expire.
	Close()
}

// Step is what a commit is to do. Either field may be nil.
type Step struct {
	Result *jobs.Result
	// Offer has ids in order. The first that can still be claimed is taken.
	Offer *wire.Offer
}

// Committed is what a commit did.
type Committed struct {
	// Recorded says that the result was written. It is false if the claim was lost or the job was changed.
	Recorded bool
	// Claimed is the job that is now held, with its Source, ID, Handler, Attempt and QueuedSeconds.
	// Deferred is one that a limit has turned away instead.
	Claimed  *jobs.Job
	Deferred *jobs.Deferral

	// Unlogged is why the server would not take the log rows, which were then left out.
	Unlogged error
	// Boot and Gone are those of wire.Answer.
	Boot time.Duration
	Gone []uint64
	// Bundle is set if several jobs were claimed, of which Claimed is the first. Members is that of wire.Report.
	Bundle  Bundle
	Members []jobs.Finished
}

// Work is one driver's part of a child. One goroutine uses it, for one job at a time: Advance, Run, Finish, and Advance again.
//
// It may also be a Preparer, a PHPUser, a ResidentUser, a Mover or a Teller.
type Work interface {
	Holder
	// Run runs the held job. Its code must get the context of an attempt.Run, which ends when the job must:
	// a.Start(timeout).Call(f) runs a Go function so. The child stops that Run. a.Policy.For gives the timeout that the settings ask for.
	Run(a *attempt.Attempt) Return
	// Rest connects if need be, and keeps the server from dropping the connection while it is idle.
	Rest() error
}

// Return is how a run ended. Only its Ending must be set.
type Return struct {
	jobs.Ending
	// Working is the time inside the job's code, where that is less than the whole of Run.
	Working time.Duration
	// HasNotRun says that the job was turned away as it was about to start. Wait is for how long, if a rate limit did that.
	HasNotRun bool
	Wait      time.Duration
	// IsStuck says that the code is still running, and can only be stopped by ending the child.
	IsStuck bool
	// LeavesStrays has the processes killed that the job has left running.
	LeavesStrays bool
	// FinishesAnyway lets Finish run the site's code even if the pool has ended the job, and keeps the parent's orders from it.
	FinishesAnyway bool
}

// Child is what a Work has of the process that it is in.
type Child struct {
	// Start has the database, and the key that claims are stored under.
	Start *wire.Start
	// Funcs is the Go handlers of the worker program.
	Funcs map[string]Func
	// Memory must measure each job whose code runs in the child itself. Nothing else notices that the child has grown.
	Memory *proc.OwnMemory
	// PHP is nil without a site.
	PHP *PHP
	// Stopping ends when no further job is to start.
	Stopping context.Context
	// Send is for a message to the parent that the child's loop does not send itself.
	Send func(wire.Up)
	// WhileBeating keeps the parent from taking a child that waits for a user's code for a frozen one.
	WhileBeating func(wait func())

	// The rest follows the offers, and so must not be copied. Config has the Lease, the Policy and the Log.
	attempt.Config
	Site       jobs.Site
	Budgets    jobs.Budgets
	LogContext string
}

// Func is a Go handler.
type Func func(ctx context.Context, job *jobs.Job, policy jobs.Policy) error
