package jobs

import "time"

// Budgets caps the sum of cost_units in processing, by folded queue and group name.
type Budgets struct {
	Queue map[string]int64 `json:"Queue"`
	Group map[string]int64 `json:"Group"`
}

// Of returns the budgets that the job draws on; zero is none.
func (b Budgets) Of(c *Candidate) (queue, group int64) {
	if c.Cost == 0 {
		return 0, 0
	}
	if len(b.Queue) > 0 {
		queue = b.Queue[Fold(c.Queue)]
	}
	if c.Group != "" && len(b.Group) > 0 {
		group = b.Group[Fold(c.Group)]
	}
	return queue, group
}

// Reason says why a job that is due does not start.
type Reason string

// The reasons for a deferral.
const (
	GroupFull      Reason = "concurrency_group"
	QueueBudget    Reason = "queue_budget"
	GroupBudget    Reason = "group_budget"
	OverBudget     Reason = "over_budget"
	RateLimited    Reason = "rate_limit"
	MemoryShort    Reason = "memory"
	WorkerFull     Reason = "worker_memory"
	TimeShort      Reason = "time"
	SiteRequired   Reason = "needs_site"
	HandlerDown    Reason = "handler_down" // it is resident, and does not start
	HandlerUnknown Reason = "unknown_handler"
	Undescribed    Reason = "undescribed" // never leaves the child: it gets the handler ready and claims again
)

// IsOfHandler says that the workers cannot run any job of the handler.
func (r Reason) IsOfHandler() bool { return r == HandlerDown || r == HandlerUnknown }

// The further reasons why a job waits. A source may have more of its own.
const (
	Paused      Reason = "paused"
	Delayed     Reason = "delayed"
	Dependency  Reason = "dependency"
	Claimed     Reason = "claimed"
	SiteFails   Reason = "site"
	NoPool      Reason = "no_pool"
	PoolUnready Reason = "pool_unready"
	WorkersBusy Reason = "workers_busy"
	Webhooks    Reason = "webhooks"
	Turn        Reason = "turn"
)

// Deferral is a job that a child found it must not start yet.
type Deferral struct {
	Job    Candidate     `json:"job"`
	Reason Reason        `json:"reason"`
	Wait   time.Duration `json:"wait,omitempty"`
}

// Profile is how a handler has behaved lately.
type Profile struct {
	MeanDuration time.Duration
	PeakBytes    int64
}
