package attention

import (
	"fmt"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// This file has the concerns that the pools' own rows show.

func (r *Review) addPools(now time.Time, scope operator.Scope) {
	if !slices.ContainsFunc(r.Pools, operator.Machine.Serves) {
		r.add(Concern{Kind: NoPool, Matter: string(NoPool), Since: now, Text: "No pool is running.", Command: commandOn(report.Place{}, "doctor")})
	}
	for _, m := range r.Pools {
		switch {
		case !m.Bulletin.Lasts:
		case m.IsSilent():
			r.addSilent(now, m)
		case m.Serves():
			r.addSites(now, scope, m)
			r.addUnready(now, m)
		}
	}
}

func (r *Review) addSilent(now time.Time, m operator.Machine) {
	if !r.judgesSilence || m.Silence() > silentFor || isReplaced(m, r.Pools) {
		return
	}
	since := now.Add(-m.Silence())
	r.add(Concern{
		Kind: Silent, Matter: matterOf(Silent, m.Machine, m.Queues), Since: since, LapsesAt: since.Add(silentFor), Command: commandOn(report.Place{}, "fleet"),
		Text:   fmt.Sprintf("The pool %s has stopped reporting: it was killed, is frozen, or is cut off from the database.", m.Machine),
		Mended: fmt.Sprintf("The pool %s reports again, or another has taken its place.", m.Machine),
	})
}

func (r *Review) addSites(now time.Time, scope operator.Scope, m operator.Machine) {
	if len(m.Bulletin.Failing) == 0 {
		return
	}
	for _, site := range scope.Sites {
		failure := m.Bulletin.FailureOf(scope.IDIn(m.Bulletin, site.ID))
		if failure != nil && !failure.IsUpdating && now.Sub(failure.Since) >= BrokenAfter {
			r.add(siteFails(site.Place(), failure.Since, failure.Error))
		}
	}
}

func siteFails(place report.Place, since time.Time, why string) Concern {
	return Concern{
		Kind: Site, Matter: matterOf(Site, place.Site), Place: place, Since: since, Detail: why, Command: commandOn(place, "doctor"),
		Text: "The site does not load or cannot be read, so its jobs wait.", Mended: "The site runs its jobs again.",
	}
}

// addUnready leaves out a pool whose sites are why.
func (r *Review) addUnready(now time.Time, m operator.Machine) {
	since := m.Bulletin.UnreadySince
	if since.IsZero() || now.Sub(since) < AwayAfter || len(m.Bulletin.Failing) > 0 {
		return
	}
	r.add(Concern{
		Kind: Unready, Matter: matterOf(Unready, m.Queues), Since: since, Detail: m.Facts().State, Command: commandOn(report.Place{}, "fleet"),
		Text: fmt.Sprintf("The pool %s is not ready for jobs.", m.Machine), Mended: fmt.Sprintf("The pool %s is ready again, or has stopped.", m.Machine),
	})
}
