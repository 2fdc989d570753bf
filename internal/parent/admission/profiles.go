package admission

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

const (
	// profilePatience is how long jobs wait for a handler's first profile before they start without it.
	profilePatience = 2 * time.Second
	// A profile that has not been needed for forgetAfter may be forgotten.
	forgetAfter = 10 * time.Minute
	leastTTL    = 100 * time.Millisecond
)

type profile struct {
	jobs.Profile
	kind Kind
	// queued says that a read of it is wanted or under way, and tried that one has ended.
	queued, tried                      bool
	wantedAt, usedAt, loadedAt, peakAt time.Time
	// waitingSince is when a job of the handler began to wait for memory, and lastHeld when one last did.
	waitingSince, lastHeld time.Time
}

// awaited reports whether the handler's jobs should wait for the first read.
func (p *profile) awaited(now time.Time) bool {
	return p != nil && !p.tried && now.Sub(p.wantedAt) < profilePatience
}

// Expect says that a job of the handler is in hand, so that its profile is read before the job's turn comes.
func (g *Gate) Expect(now time.Time, handler string) {
	if !g.settings.Admission {
		return
	}
	if p := g.profiles[handler]; p != nil {
		p.usedAt = now
		return
	}
	sweep(g.profiles, &g.sweepProfilesAt, func(_ string, p *profile) bool { return !p.queued && now.Sub(p.usedAt) > forgetAfter })
	g.profiles[handler] = &profile{queued: true, wantedAt: now, usedAt: now}
	g.unread = append(g.unread, handler)
	g.announceWant()
}

// useProfile returns what is known of the handler, and asks for a new read if that is old.
// It is nil if admission is off.
func (g *Gate) useProfile(now time.Time, handler string) *profile {
	g.Expect(now, handler)
	p := g.profiles[handler]
	if p != nil && !p.queued && now.Sub(p.loadedAt) > max(g.settings.ProfileTTL, leastTTL) {
		p.queued = true
		g.stale = append(g.stale, handler)
		g.announceWant()
	}
	return p
}

func (g *Gate) announceWant() {
	select {
	case g.profileWanted <- struct{}{}:
	default:
	}
}

// ProfileWanted signals when NextProfile has something new. It alone may be used by any goroutine.
func (g *Gate) ProfileWanted() <-chan struct{} { return g.profileWanted }

// NextProfile names a handler whose profile has never been read or else, with orStale, one whose
// profile is old. The read must end in SetProfile or ProfileFailed.
func (g *Gate) NextProfile(orStale bool) (handler string, found bool) {
	switch {
	case len(g.unread) > 0:
		handler, g.unread = g.unread[0], g.unread[1:]
	case len(g.stale) > 0 && orStale:
		handler, g.stale = g.stale[0], g.stale[1:]
	default:
		return "", false
	}
	return handler, true
}

// ProfileFailed lets the handler's jobs go on with what is known, and has the read wanted again.
func (g *Gate) ProfileFailed(handler string) {
	p := g.profiles[handler]
	p.queued, p.tried, p.kind = false, true, g.kindOf(handler)
}

// SetProfile records what the log rows say of a handler.
func (g *Gate) SetProfile(now time.Time, handler string, read jobs.Profile) {
	p := g.profiles[handler]
	p.queued, p.tried, p.kind = false, true, g.kindOf(handler)
	p.loadedAt, p.MeanDuration = now, read.MeanDuration
	// A busy handler's latest rows span less than the window, so a peak that has left them is kept.
	if read.PeakBytes > p.PeakBytes || read.PeakBytes == 0 || now.Sub(p.peakAt) > g.settings.ProfileWindow {
		p.PeakBytes, p.peakAt = read.PeakBytes, now
	}
}

// Observe adds one of our own jobs to its profile, without waiting for the next read.
func (g *Gate) Observe(now time.Time, f *jobs.Finished) {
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
func (g *Gate) Alike(t *Ticket, c *jobs.Candidate) bool {
	if c.NeedsSite() && !g.withSite {
		return false
	}
	if c.Handler == t.Handler || !g.settings.Admission {
		return true
	}
	p := g.profiles[c.Handler]
	if p == nil || !p.tried || g.settings.Once {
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
