package admission

import (
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Explain words why a job is held.
func (g *Gate) Explain(reason jobs.Reason, c *jobs.Candidate) string {
	queueBudget, groupBudget := g.config.Budgets.Of(c)
	switch reason {
	case jobs.GroupFull:
		return fmt.Sprintf("Its concurrency group %s is full: the limit is %d at once.", c.Group, c.GroupLimit)
	case jobs.GroupBudget:
		return fmt.Sprintf("The cost budget of its group %s, which is %d, has no room for it, or for a job ahead of it.", c.Group, groupBudget)
	case jobs.QueueBudget:
		return fmt.Sprintf("The cost budget of its queue %s, which is %d, has no room for it, or for a job ahead of it.", c.Queue, queueBudget)
	case jobs.OverBudget:
		return "It costs more than the whole budget of its queue or group, so it cannot start until that is raised."
	case jobs.RateLimited:
		return "Its rate limit has been reached."
	case jobs.SiteRequired:
		return "It is part of a workflow, batch or state machine, and the pool has no site."
	case jobs.HandlerDown:
		return "Its resident handler has not started; the pool's log says why."
	case jobs.HandlerUnknown:
		return "The pool has no such handler. The job waits for a pool that has it, and fails after --handler-wait."
	case jobs.TimeShort:
		return "It usually takes longer than a pool with --once has."
	}
	return report.MemoryIsShort
}
