package admission

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/handlers"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

const (
	// firstReadTimeout is how long jobs wait for a handler's first profile before they start without it.
	firstReadTimeout = 2 * time.Second
	// A profile that has not been needed for forgetAfter may be forgotten.
	forgetAfter = 10 * time.Minute
	leastTTL    = 100 * time.Millisecond
)

// profiles is how each handler has behaved, and which of that is to be read.
type profiles struct {
	byHandler map[string]*profile
	// unread and stale are the handlers whose profiles are wanted, in order.
	unread, stale   []string
	wanted          chan struct{}
	sweepProfilesAt int
}

type profile struct {
	jobs.Profile
	kind handlers.Kind
	// queued says that a read of it is wanted or under way, and tried that one has ended.
	queued, tried                      bool
	wantedAt, usedAt, loadedAt, peakAt time.Time
	// waitingSince is when a job of the handler began to wait for memory, and lastHeld when one last did.
	waitingSince, lastHeld time.Time
}

// profileOf returns what is known of the handler, which is nil if profiles are not used, and whether its jobs should wait for the first read.
func (p *Plan) profileOf(handler string) (known *profile, awaited bool) {
	if !p.gate.config.UseProfiles {
		return nil, false
	}
	known = p.gate.byHandler[handler]
	if known == nil {
		p.handlersInUse = append(p.handlersInUse, handler)
		return nil, true
	}
	// Most jobs have a profile that calls for nothing, and those are not noted.
	usedJustNow := p.now.Sub(known.usedAt) <= time.Second
	if !usedJustNow || p.gate.isStale(p.now, known) {
		p.handlersInUse = append(p.handlersInUse, handler)
	}
	return known, !known.tried && p.now.Sub(known.wantedAt) < firstReadTimeout
}

func (g *Gate) isStale(now time.Time, p *profile) bool {
	return !p.queued && now.Sub(p.loadedAt) > max(g.config.ProfileTTL, leastTTL)
}

// Expect says that a job of the handler is in hand, so that its profile is read before the job's turn comes.
func (g *Gate) Expect(now time.Time, handler string) {
	if !g.config.UseProfiles {
		return
	}
	if p := g.byHandler[handler]; p != nil {
		p.usedAt = now
		return
	}
	sweep(g.byHandler, &g.sweepProfilesAt, func(_ string, p *profile) bool { return !p.queued && now.Sub(p.usedAt) > forgetAfter })
	// Until the read has ended it is taken for PHP, lest a peak that is observed first count the site as its need.
	g.byHandler[handler] = &profile{kind: handlers.PHP, queued: true, wantedAt: now, usedAt: now}
	g.unread = append(g.unread, handler)
	pace.Wake(g.wanted)
}

// useProfile is Expect for a job whose turn has come. It also asks for a new read of a profile that is old.
func (g *Gate) useProfile(now time.Time, handler string) {
	g.Expect(now, handler)
	if p := g.byHandler[handler]; g.isStale(now, p) {
		p.queued = true
		g.stale = append(g.stale, handler)
		pace.Wake(g.wanted)
	}
}

// ProfileWanted signals when NextProfile has something new. It alone may be used by any goroutine.
func (g *Gate) ProfileWanted() <-chan struct{} { return g.wanted }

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
func (g *Gate) ProfileFailed(handler handlers.Handler) { g.endRead(handler) }

// SetProfile records what the log rows say of a handler.
func (g *Gate) SetProfile(now time.Time, handler handlers.Handler, read jobs.Profile) {
	p := g.endRead(handler)
	p.loadedAt, p.MeanDuration = now, read.MeanDuration
	// A busy handler's latest rows span less than the window, so a peak that has left them is kept.
	knownPeakStands := read.PeakBytes != 0 && read.PeakBytes <= p.PeakBytes && now.Sub(p.peakAt) <= g.config.ProfileWindow
	if !knownPeakStands {
		p.PeakBytes, p.peakAt = read.PeakBytes, now
	}
}

func (g *Gate) endRead(handler handlers.Handler) *profile {
	p := g.byHandler[handler.Name]
	p.queued, p.tried, p.kind = false, true, handler.Kind
	return p
}

// Observe adds one of our own jobs to its profile, without waiting for the next read.
func (g *Gate) Observe(now time.Time, finished *jobs.Finished) {
	g.observeQuickness(finished)
	peak := finished.PeakKB << 10
	if p := g.byHandler[finished.Job.Handler]; p != nil && peak >= p.PeakBytes {
		p.PeakBytes, p.peakAt = peak, now
	}
}

// SetChild records what a fresh child uses. Profiles that were read before any child had named its Go handlers get their kind now.
func (g *Gate) SetChild(ready *wire.Ready) {
	g.fresh = ready.Memory
	g.ForgetUnknownHandlers()
	for _, name := range ready.GoHandlers {
		if p := g.byHandler[name]; p != nil {
			p.kind = handlers.Go
		}
	}
}
