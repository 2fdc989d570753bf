package admission

import (
	"maps"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/model"
)

type profile struct {
	model.Profile
	kind             Kind
	loadedAt, peakAt time.Time
	// waitingSince is when a job of the handler began to wait for memory, and lastHeld when one last did.
	waitingSince, lastHeld time.Time
}

// NeedsProfile reports whether the handler's profile should be read, or read again.
func (g *Gate) NeedsProfile(now time.Time, handler string) bool {
	p := g.profiles[handler]
	return g.settings.Admission && (p == nil || now.Sub(p.loadedAt) > max(g.settings.ProfileTTL, 100*time.Millisecond))
}

// SetProfile records what the log rows say of a handler.
func (g *Gate) SetProfile(now time.Time, handler string, read model.Profile) {
	if len(g.profiles) > maxRemembered {
		maps.DeleteFunc(g.profiles, func(_ string, p *profile) bool { return now.Sub(p.loadedAt) > g.settings.ProfileTTL })
	}
	p := g.profiles[handler]
	if p == nil {
		p = &profile{}
		g.profiles[handler] = p
	}
	p.loadedAt, p.MeanDuration, p.kind = now, read.MeanDuration, g.kindOf(handler)
	// A busy handler's latest rows span less than the window, so a peak that has left them is kept.
	if read.PeakBytes > p.PeakBytes || read.PeakBytes == 0 || now.Sub(p.peakAt) > g.settings.ProfileWindow {
		p.PeakBytes, p.peakAt = read.PeakBytes, now
	}
}

// Observe adds one of our own jobs to its profile, without waiting for the next read.
func (g *Gate) Observe(now time.Time, f *model.Finished) {
	if p := g.profiles[f.Job.Handler]; p != nil && f.PeakKB<<10 >= p.PeakBytes {
		p.PeakBytes, p.peakAt = f.PeakKB<<10, now
	}
}

// SetWorker records what a fresh worker has and uses.
func (g *Gate) SetWorker(goHandlers []string, baselines Baselines) {
	g.baselines, g.goHandlers = baselines, map[string]bool{}
	for _, name := range goHandlers {
		g.goHandlers[name] = true
		if p := g.profiles[name]; p != nil {
			p.kind = Go
		}
	}
}

// SetRoom records the memory that jobs may still take, and how much each running job has already taken.
func (g *Gate) SetRoom(room int64, known bool, grown map[*Ticket]int64) {
	g.room, g.roomKnown = room, known
	for t := range g.tickets {
		t.grown = grown[t]
	}
}

// Alike reports whether a job may stand in for the ticket's without being admitted itself.
func (g *Gate) Alike(t *Ticket, c *model.Candidate) bool {
	if c.NeedsSite() && !g.withSite {
		return false
	}
	if c.Handler == t.Handler || !g.settings.Admission {
		return true
	}
	p := g.profiles[c.Handler]
	if p == nil || g.settings.Once {
		return false
	}
	_, need := g.need(p)
	return need <= t.Need+g.settings.MemoryHeadroom
}

func (g *Gate) appraise(t *Ticket) {
	if p := g.profiles[t.Handler]; p != nil {
		t.Kind = p.kind
		t.Baseline, t.Need = g.need(p)
	}
}

// need leaves out what the worker has before the job starts, such as WordPress.
func (g *Gate) need(p *profile) (baseline, need int64) {
	switch p.kind {
	case Go:
		baseline = g.baselines.Go
	case PHP:
		baseline = g.baselines.PHP
	}
	return baseline, max(p.PeakBytes-baseline, 0)
}
