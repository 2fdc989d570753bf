package source

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// Offer is a job in flight: from when it is picked for a child until its result is written.
// A Supply must set Source, IDs and Handler. For the rest, zero is right for a plain job.
type Offer struct {
	Source jobs.Source
	// IDs is the job, then those to try if another pool has been quicker.
	IDs []uint64
	// Handler is that of the first.
	Handler string
	// Terms is whatever else the child must know. It gets that as JSON.
	Terms any

	// Boot names the kind of PHP process that the job needs, as Traits.Boot does.
	Boot string
	// StoredBy is the connection of the child's PHP process that has stored the job, if only that may run it.
	StoredBy uint64
	// Frugal says that no process is to be booted ahead, since no job is expected that could use it.
	Frugal bool
	// InstallsUpdates says that a drain must not cut the job short, since the site might not load again.
	InstallsUpdates bool
	// CancelSettles is that of Traits.
	CancelSettles bool
	// Estimate is for the first of the jobs, and once one has been claimed, for that.
	Estimate
	// Bundler is set if other jobs may be claimed together with the first.
	Bundler Bundler

	// A network sets these. BootPatience is that of wire.Offer.
	Site         *wire.Site
	BootPatience time.Duration

	state OfferState
}

// Estimate is the memory that a job is expected to take. It is zero if that is not known.
type Estimate struct {
	// Kind picks the part of a child's memory that the job runs in, and that outlasts it.
	Kind interface{ PartOf(wire.Memory) int64 }
	// Baseline is what a fresh child has of the job's peak, and Need the rest.
	Baseline, Need int64
}

// Bundler adds followers to an offer: the quick jobs that a child claims in one commit with the offer's own.
type Bundler interface {
	// AddFollowers makes an offer that has just been taken into one of up to most jobs, and returns the ids of those that it adds.
	AddFollowers(most int) []uint64
	// SortFollowers comes before the event that answers the offer, which puts back those that are neither bundled nor gone.
	SortFollowers(now time.Time, bundled, gone []uint64)
}

// MemoryRoom is the memory that jobs may still take.
type MemoryRoom struct {
	Bytes int64
	Known bool
	// Grown is how much each running job has taken already.
	Grown map[*Offer]int64
}

// IsShort says that no job may start beside another.
func (r MemoryRoom) IsShort() bool { return r.Known && r.Bytes < 0 }
