package served

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/background"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/schedule"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Lone is the sites of a pool that has only one. That is opened at once and never closed, so nothing looks out for it.
// It is a pool.Backlog.
type Lone struct {
	*schedule.Scheduler
	site *Site
	seat *schedule.Seat
}

// NewLone opens the site.
func NewLone(site *Site, scheduler *schedule.Scheduler) *Lone {
	l := &Lone{Scheduler: scheduler, site: site, seat: &schedule.Seat{Site: site, Standing: &schedule.Standing{}}}
	l.Open(l.seat)
	return l
}

// Run reads the site until ctx ends.
func (l *Lone) Run(ctx context.Context) { l.site.Run(ctx) }

// Changed signals when there may be something new to take.
func (l *Lone) Changed() <-chan struct{} { return l.site.builder.Changed }

// Contact is how the site's reads are going.
func (l *Lone) Contact() source.Contact { return l.site.Contact() }

// Startable counts the jobs that could start now, up to limit. known is false while the database is away.
func (l *Lone) Startable(now time.Time, limit int) (count int, known bool) {
	return l.Scheduler.Startable(now, limit, 0), l.Contact().Answers()
}

// Exhausted reports whether a full read that began after since has found nothing that can start.
func (l *Lone) Exhausted(now, since time.Time) bool { return l.site.Exhausted(now, since) }

// Expected is the sources that have a job waiting, or else all.
func (l *Lone) Expected(now time.Time) jobs.Sources {
	if waiting := l.seat.Waiting(now); len(waiting) > 0 {
		return waiting
	}
	if serving := l.Serving(); len(serving) > 0 {
		return serving
	}
	for p := range supplies[source.Surveyor](l.site) {
		return p.sources // their PHP boots whatever the site lacks
	}
	return l.site.parts[0].sources
}

// Take returns the next job that may start, or nil. after is the offer whose job the child has just run, if any.
func (l *Lone) Take(now time.Time, after *source.Offer) *source.Offer {
	return l.Scheduler.Take(now, after).Offer
}

// Follow has the site look for what a job's end has changed.
func (l *Lone) Follow(now time.Time, finished *jobs.Finished, hurry bool) {
	l.site.Follow(now, finished, hurry)
}

// Waits says which due jobs are held back, and why.
func (l *Lone) Waits(now time.Time) []report.Wait { return l.site.Waits(now) }

// NeedsPool reports whether the site would lose by the pool's leaving, though it has no job to start.
func (l *Lone) NeedsPool() bool {
	for _, keeper := range supplies[source.PauseKeeper](l.site) {
		if keeper.KeepsPause() {
			return true
		}
	}
	return l.site.Recovery().MayFindOrphans()
}

// Site is the site, whatever the id.
func (l *Lone) Site(uint64) *Site { return l.site }

// Serving is the wanted sources that the site has now.
func (l *Lone) Serving() jobs.Sources { return l.site.Serving() }

// SitesWith has the site, if that has the source.
func (l *Lone) SitesWith(name jobs.Source) []source.ServedSite {
	if !l.Serving().Has(name) {
		return nil
	}
	return []source.ServedSite{{DB: l.site.config.Target.DB}}
}

// Periodic is the site's chores, and the watch on its claims.
func (l *Lone) Periodic() []background.Periodic {
	chores := background.Periodic{Every: l.site.config.Target.Settings.Housekeeping, Do: l.site.DoChores}
	return append([]background.Periodic{chores}, l.site.Watches()...)
}

// BeginForFlush begins to finish the jobs that a pool has left for the next.
func (l *Lone) BeginForFlush() { l.site.BeginForFlush() }

// CodeChanged is for a deploy, or a change of plugins.
func (l *Lone) CodeChanged() { l.site.CodeChanged() }
