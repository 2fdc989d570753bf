package pool

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// This file is what the loop does for --batch. To the loop, a bundle is one job: its first, until the child says that
// another goes on alone.

// followersFor returns the jobs that a child is to claim together with the offer's, if any.
func (p *Pool) followersFor(now time.Time, c *child, offer *source.Offer) []uint64 {
	if offer.Bundler == nil || p.config.Bundle < 2 || p.memory.underPressure(now) {
		return nil
	}
	anotherHasNoWork := p.count(func(other *child) bool { return other != c && other.free() }) > 0
	if anotherHasNoWork {
		return nil
	}
	return offer.Bundler.AddFollowers(min(p.config.Bundle, c.quota-c.jobsRun))
}

// onAlone hears which job of a bundle is running. An order to end the bundle's job is for that one.
func (p *Pool) onAlone(now time.Time, c *child, alone *wire.Alone) {
	c.job.Candidate, c.job.startedAt, c.job.isUnknown = alone.Job, now.Add(-alone.For), false
	if end := c.job.end; end != nil {
		c.job.end = nil
		c.endJob(end.Failure)
	}
}

// onMembersSettled accounts for the jobs of a bundle but the child's current one.
func (p *Pool) onMembersSettled(now time.Time, c *child, members []jobs.Finished) {
	if c.job != nil {
		c.job.hasBundle = false
	}
	for i := range members {
		// Those that are given back should have their places again before later jobs pass them.
		p.account(now, &members[i], members[i].Outcome == jobs.Unstarted)
	}
}

// readJournal says which job of its bundle a dead child had started, and which had completed.
func readJournal(death *jobs.Death, of jobs.Source, journal []wire.Entry) {
	death.Started, death.Completed = nil, map[jobs.Ref]*jobs.Result{}
	for _, entry := range journal {
		job := jobs.Ref{Source: of, ID: entry.JobID}
		if entry.Result == nil {
			death.Started = &job
		} else {
			death.Started, death.Completed[job] = nil, entry.Result
		}
	}
}
