package jobtable

import (
	"context"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Filter picks out the jobs that one limit holds back. Names are folded; unset fields match all.
type Filter struct {
	Group   string
	Handler string
	// ExactHandler is not folded: a name in the wrong case is unknown, and must not hold the jobs of the right one.
	ExactHandler string
	MinCost      int64
	MaxLimit     int64 // the job has a group limit, and it is at most this
	NeedsSite    bool
	OwnRate      bool // the job's payload sets a rate limit
}

// RateOrigin says whether a job's payload sets a rate limit. It is read only where that matters.
type RateOrigin uint8

// The origins.
const (
	RateUnread    RateOrigin = iota
	RateOfPayload            // the job has a limit of its own
	RateOfHandler            // it has its class's or its middleware's, or none
)

// Matches is the filter as Go applies it; a Finder has it in SQL.
func (f Filter) Matches(c *jobs.Candidate, rate RateOrigin) bool {
	hasLimitWithin := c.GroupLimit > 0 && c.GroupLimit <= f.MaxLimit
	switch {
	case f.Group != "" && f.Group != jobs.Fold(c.Group),
		f.Handler != "" && f.Handler != jobs.Fold(c.Handler),
		f.ExactHandler != "" && f.ExactHandler != c.Handler,
		c.Cost < f.MinCost,
		f.MaxLimit != 0 && !hasLimitWithin,
		f.NeedsSite && !c.NeedsSite(),
		f.OwnRate && rate != RateOfPayload:
		return false
	}
	return true
}

// Held is the jobs that a pool holds back for one reason.
type Held struct {
	// Queue is folded.
	Queue string
	Filter
}

// Has reports whether a job is one of them.
func (h Held) Has(ctx context.Context, db *client.DB, id uint64) (bool, error) {
	condition, args := filterCondition(h.Filter)
	return db.One(ctx, `SELECT 1 FROM {jobs} j WHERE j.id = ? AND j.queue = ? AND `+condition, append([]any{id, h.Queue}, args...), new(int))
}

// Holders lists the first of the running jobs that count towards a limit on a group or a queue.
func Holders(ctx context.Context, db *client.DB, scope Scope, name string) ([]uint64, error) {
	return db.IDs(ctx, `SELECT id FROM {jobs} `+inScope[scope]+` AND status = 'processing' ORDER BY id LIMIT 20`, name)
}

// The plugin's priorities are 0 to 3. The levels on either side take any other value.
const (
	TopLevel    = 4
	BottomLevel = -1
)

// Level is the priority level that the job is served at.
func Level(c *jobs.Candidate) int { return min(max(c.Priority, BottomLevel), TopLevel) }

// Range is a stretch of one queue and priority level to read claimable jobs from.
type Range struct {
	Queue          string
	Level          int
	After, Through uint64
	Must, Not      []Filter
}

// Probe asks what is new since the last look.
type Probe struct {
	After      uint64   // every row above this id
	IDs        []uint64 // these rows, if they exist by now
	Parents    []uint64 // the claimable dependants of these
	Processing bool     // the ids in processing
	Limits     bool     // those too, with the columns that limits are counted from
}

// News is the answer to a Probe.
type News struct {
	Seen       []uint64 // the ids that exist, of those above After and in IDs
	Overflow   bool     // more rows are new than one answer holds
	Claimable  [][]jobs.Candidate
	Processing []jobs.Candidate
}
