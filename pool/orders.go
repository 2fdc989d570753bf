package pool

import (
	"context"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// This file is what an operator or a host can have a running pool do, besides drain.

// Bounds is the fewest and the most children.
type Bounds struct{ Min, Max int }

// Scale gives the pool new bounds. Children beyond them finish their jobs first.
func (p *Pool) Scale(ctx context.Context, bounds Bounds) { p.post(ctx, scaleAsked{bounds}) }

func (p *Pool) scale(bounds Bounds) {
	p.config.Size.Min, p.config.Size.Max = bounds.Min, bounds.Max
	p.config.Log.Info("an operator has resized the pool", "min", bounds.Min, "max", bounds.Max)
}

// Ration has a job start only while fewer than so many run, which may be none. A Status that follows it counts all that had started.
func (p *Pool) Ration(ctx context.Context, jobs int) { p.post(ctx, rationGiven{jobs}) }

// mostAtOnce is how many jobs may run now.
func (p *Pool) mostAtOnce() int { return min(p.config.Size.Max, p.ration) }

// Cancel ends a job's run, if it is one of this pool's.
func (p *Pool) Cancel(ctx context.Context, job jobs.SiteRef) { p.post(ctx, cancelAsked{job}) }

func (p *Pool) cancel(job jobs.SiteRef) {
	for _, c := range p.children {
		if c.job != nil && !c.job.isUnknown && c.jobRef() == job {
			c.endJob(jobs.Cancellation())
		}
	}
}

// wasCancelled says that an operator has cancelled the job and settled it, so that its run has no result to write.
func (j *currentJob) wasCancelled() bool {
	return j.end != nil && j.end.Failure.IsCancellation() && j.offer.CancelSettles
}
