package doctor

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/parent/holds"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

// checkRequests says whether the pool can tell when the request has ended that stored a job.
func (e *Exam) checkRequests(ctx context.Context, t *discovery.Target) {
	const check = "requests"
	if !t.Sources.HaveHookJobs() || t.Hooks == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	switch why, err := holds.WhyBlind(ctx, *t.Site, t.Hooks.DB); {
	case err != nil:
		e.note(check, Warn, "whether the pool can see a request end could not be tried: %v", err)
	case why != "":
		e.note(check, Warn, "the pool cannot see a request end, since %s; new actions and events wait for %s, "+
			"and for a longer request only if the companion is installed", why, holds.Blind)
	default:
		e.note(check, OK, "a new action or event starts once the request that stored it has ended")
	}
}
