package admission

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// starveAfter is how long a job waits for memory before it keeps all others from starting.
const starveAfter = 10 * time.Second

// checkResources checks time and memory. The profile is nil if none are used.
func (p *Plan) checkResources(c *jobs.Candidate, profile *profile, need int64) Decision {
	// With nothing running, memory holds no job back: waiting would free none.
	memoryCounts := p.gate.roomKnown && p.running > 0
	switch {
	case memoryCounts && p.gate.room < 0:
		return Decision{Verdict: HoldAll, Reason: jobs.MemoryShort}
	case profile == nil:
		return Decision{Verdict: Start}
	case p.wouldFinishLate(profile):
		p.warn("the job is left, since its handler usually takes longer than --once has", c.Handler, "job", c.ID, "handler", c.Handler)
		return hold(jobs.TimeShort, c)
	case memoryCounts && need > max(p.room, 0):
		p.heldForMemory = append(p.heldForMemory, profile)
		decision := hold(jobs.MemoryShort, c)
		if p.now.Sub(profile.waitBegan(p.now)) > starveAfter {
			decision.Verdict = HoldAll
		}
		return decision
	}
	return Decision{Verdict: Start}
}

func (p *Plan) wouldFinishLate(profile *profile) bool {
	finishBy := p.gate.config.FinishBy
	isMeasurable := profile.MeanDuration >= time.Millisecond
	return !finishBy.IsZero() && isMeasurable && p.now.Add(profile.MeanDuration).After(finishBy)
}

// waitBegan is since when the handler's jobs have waited for memory, if one is held now. After a long gap that is another job's wait.
func (p *profile) waitBegan(now time.Time) time.Time {
	if p.waitingSince.IsZero() || now.Sub(p.lastHeld) > starveAfter {
		return now
	}
	return p.waitingSince
}

// estimate leaves out of the need what the child has before the job starts, such as WordPress. The profile may be nil.
func (g *Gate) estimate(p *profile) Estimate {
	if p == nil {
		return Estimate{}
	}
	baseline := p.kind.PartOf(g.fresh)
	return Estimate{Kind: p.kind, Baseline: baseline, Need: max(p.PeakBytes-baseline, 0)}
}
