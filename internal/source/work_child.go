package source

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// This file is what only some sources need in a child.

// MaxHandlers bounds the handlers of which a child remembers anything, whatever names are in the queue.
const MaxHandlers = 1000

// Preparer is a Work whose jobs need something made ready.
type Preparer interface {
	// Prepare is called while no claim is held, and may take time. It reports whether to try a claim.
	// It is called again for a job that Advance has deferred as jobs.Undescribed.
	Prepare(*wire.Offer) bool
	// MayFollow reports whether the offer may be claimed without Prepare, in the commit that settles last, which is of the same Work.
	MayFollow(last *Ran, offer *wire.Offer) bool
	// MayClaim is asked before each try at a commit with an offer. If not, the offer is declined.
	MayClaim() bool
	// MayRun is asked after the claim. If not, the job's attempt is given back.
	MayRun(*jobs.Job) bool
}

// Mover is a Work that serves the sites of a network.
type Mover interface {
	// MoveTo is called while no claim is held, once Child has followed.
	MoveTo(*wire.Site)
}

// Teller is a Work that has more to tell the parent once a job has run.
type Teller interface {
	Tell(*Ran, *wire.Done)
}

// ResidentUser is a Work that has resident handlers.
type ResidentUser interface{ Residents() Residents }

// Residents is their processes, which last as long as the child.
type Residents interface {
	// Start is called as the child boots, which fails with it. Stop follows in any case.
	Start() error
	Stop()
	// Memory is their size, and the Growth of wire.Memory.
	Memory() (size, growth int64)
}

// PHPUser is a Work that runs the site's code. The child's processes have its adapter by the time of Prepare.
type PHPUser interface {
	PHPUse() PHPUse
	// LockName is what the connections of a process that works for it can be found by.
	LockName() string
	// KillHoldersOf kills those connections. The name may be another PHPUser's.
	KillHoldersOf(lockName string) (found bool, err error)
}

// PHPUse says which processes a PHPUser needs. Where the site refuses its Adapter, the child boots for the next driver that has one.
type PHPUse struct {
	Adapter php.Adapter
	// IsFirst has the child's first process booted for it, in place of the first driver.
	IsFirst bool
	// BootsBeforeJob says that a job can use a process which was booted before the job came, so that an idle child keeps one ready.
	BootsBeforeJob bool
}

// PHP is a child's processes, which all its sources share.
type PHP struct {
	*php.Succession
	Replacer
}

// Replacer is the child's part in that succession. It tells the parent what it does.
type Replacer interface {
	// MustReplace reports whether the process must end before a job of the handler. It is quick.
	MustReplace(source jobs.Source, handler string) bool
	// Replace lets the process exit, and waits for the next. No claim may be held.
	Replace()
	// HasLostSite reports whether that has failed, since the site does not load.
	HasLostSite() bool
	// BootAheadOf has the next process ready when the job is expected to end.
	BootAheadOf(*jobs.Job)
}

// Bundle is jobs that one commit has claimed together.
type Bundle interface {
	IDs() []uint64
	// Run runs as many as it may, and returns the last. The next Advance settles whatever is still held.
	Run(loop Loop, claimedAt time.Time) (*Ran, error)
	// Hurry has the running job go on alone, for a parent that wants to end it. Another goroutine calls it.
	Hurry()
}

// Loop is what a Bundle uses of the child's path for one job.
type Loop interface {
	// MayStart is false once the claim may have expired, or the child is to stop.
	MayStart(claimedAt time.Time) bool
	// Run takes a job through Run and Finish. It fails only when the child must leave the job to the parent.
	Run(job *jobs.Job, claimedAt time.Time) (*Ran, error)
	// LeaveUnwritten leaves a result for the parent to write, and returns the error to exit with.
	LeaveUnwritten(last *Ran, why error) error
	// MemoryUsed is what the jobs so far have left the child using.
	MemoryUsed() wire.Memory
}

// Ran is a job that has its result, which is not yet written.
type Ran struct {
	Job    *jobs.Job
	Result jobs.Result
	// Began is from when the time is this job's. Working and Wait are those of its Return.
	Began         time.Time
	Working, Wait time.Duration

	// The rest is for a job of a bundle: how many have run before it, and how long it has kept the next waiting.
	Earlier int
	Took    time.Duration
	// InBundle says that the others are to be settled with this one.
	InBundle bool
}

// Account takes all the time that is this job's.
func (r *Ran) Account(recorded bool, spent time.Duration) *jobs.Finished {
	finished := r.Result.Account(r.Job, recorded)
	finished.Working, finished.Waiting, finished.Turn, finished.InBundle = r.Working, max(spent-r.Working, 0), r.Took, r.InBundle
	return &finished
}
