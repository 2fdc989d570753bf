package source

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// This file has what a Supply may be besides. A plain source needs none of it.

// Follower is a Supply that hears how each job of its site has ended, of whatever source.
type Follower interface {
	// Follow has it look for what the job has added or unblocked. With hurry, a child is waiting for that.
	Follow(now time.Time, finished *jobs.Finished, hurry bool)
}

// Planner is a Supply that goes by the pool's size and memory. While memory is short, it holds its jobs back and counts them by itself.
type Planner interface {
	// SetChild records what a fresh child has and uses.
	SetChild(*wire.Ready)
	SetMaxChildren(int)
	SetRoom(MemoryRoom)
}

// Explainer is a Supply that says which of its due jobs it holds back, and why. It must go by the code that Take does.
type Explainer interface {
	Waits(now time.Time) []report.Wait
}

// Canceller is a Supply whose running jobs an operator can cancel.
type Canceller interface {
	// Cancelled picks those out of the ids.
	Cancelled(ctx context.Context, source jobs.Source, ids []uint64) ([]uint64, error)
}

// Housekeeper is a Supply with periodic work on its site, which is done only while its source is served.
type Housekeeper interface {
	DoChores(context.Context) error
}

// ClaimReader is a Supply whose reads also show whether any pool has a claim on its jobs, which spares recovery a statement.
type ClaimReader interface{ SawNoClaim() bool }

// PauseKeeper is a Supply whose pauses hold against the site's own runners only while a pool runs.
type PauseKeeper interface{ KeepsPause() bool }

// Admitter is a Supply whose source NeedsAdmission, wherever the pool has not found it as it started.
type Admitter interface {
	// Admit checks that the pool can serve it, and prepares for that. It returns the settings that then hold on the site.
	Admit(context.Context) (*Settings, error)
}
