package jobs

import (
	"errors"
	"math/rand/v2"
	"time"
)

// ErrClaimLost says that someone else has taken the job.
var ErrClaimLost = errors.New("the claim on the job was lost")

// Lease is how long a silent pool keeps its jobs. Its methods give the times that follow from it,
// each counted from the last renewal: Renew < EndJob < EndChild < Expiry.
type Lease time.Duration

// Renew is the time between two renewals.
func (l Lease) Renew() time.Duration { return min(time.Second, time.Duration(l)/4) }

// EndJob is when a child that could not renew ends its job. The two renewal periods on top of the
// lease let a job outlast any outage shorter than the lease, wherever between renewals it falls.
func (l Lease) EndJob() time.Duration { return time.Duration(l) + 2*l.Renew() }

// Grace is how long a Go handler has to return once its context is cancelled.
func (l Lease) Grace() time.Duration { return l.Renew() / 4 }

// EndChild is when the parent kills a child that has not ended its job by itself.
func (l Lease) EndChild() time.Duration { return l.EndJob() + l.Renew()/2 }

// Expiry is when other pools may take the claim.
func (l Lease) Expiry() time.Duration { return l.EndJob() + l.Renew() }

// LockWait is how long a child's statement waits for a lock before the server says so.
func (l Lease) LockWait() time.Duration { return (l.NetworkTimeout() / 2).Truncate(time.Second) }

// NetworkTimeout is how long one side waits on a silent connection: short enough that a lease survives
// one that hangs.
func (l Lease) NetworkTimeout() time.Duration {
	return min(max(time.Duration(l)/3, 2*time.Second), 30*time.Second).Round(time.Second)
}

// NewKey returns a random number to name a claim's owner or its token. It is never zero, and fits a signed column.
func NewKey() uint64 { return rand.Uint64()>>1 | 1 }
