package watcher

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
	"github.com/queuety-pool/queuety-pool/internal/parent/fleet"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
)

// mostConcerns keeps one site from crowding the others out of a notice.
const mostConcerns = 20

// review also keeps the row of a site's resting pool up to date, which its commands and Site Health read.
func (s *site) review(ctx context.Context, target *discovery.Reopened, hasPool bool) (concerns []attention.Concern, err error) {
	var sites []roster.Site
	if target.Network != nil {
		if sites, err = target.Roster.Read(ctx); err != nil {
			return nil, err
		}
	}
	// The host knows better than the table whether its pools run, so no pool counts as silent.
	review, err := s.reviewer.Review(ctx, scopeOf(target, sites), attention.Viewer{LastOutage: time.Now()})
	if err != nil {
		return nil, err
	}
	for _, c := range review.Concerns {
		if c.Kind != attention.NoPool && len(concerns) < mostConcerns {
			concerns = append(concerns, bounded(c))
		}
	}
	if hasPool {
		return concerns, nil
	}
	_ = fleet.RewriteHosted(ctx, target.DB, "ready", func(b *operator.Bulletin) { // the next pool reports a database that takes no writes
		b.SilentAfterS, b.Completed = operator.RestsFor.Seconds(), review.Completed
		b.Waits, b.Failing, b.UnreadySince = nil, nil, time.Time{}
		b.Concerns, b.ConcernedSites = attention.Posted(concerns)
	})
	return concerns, nil
}

// bounded cuts what the site's rows have had a part in.
func bounded(c attention.Concern) attention.Concern {
	for _, text := range []*string{&c.Site, &c.Source, &c.Queue, &c.Handler, &c.Text, &c.Mended, &c.Command} {
		*text = jobs.CleanText(*text, link.LongestText)
	}
	for _, at := range []*time.Time{&c.Since, &c.Last, &c.LapsesAt} {
		if at.Unix() < 0 || at.Unix() > farthest {
			*at = time.Time{}
		}
	}
	return c
}
