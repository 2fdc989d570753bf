package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// siteView is the page of a network's sites.
type siteView struct {
	queueView
	// Sites has those with the most trouble first, and then those with the most work. Unlisted counts the rest.
	Sites    []siteRow
	Unlisted int
}

type siteRow struct {
	report.QueueStatus
	// Failure is why it cannot run its jobs.
	Failure    string
	IsUnserved bool
}

// mostSitesShown keeps the page short. Any other is found by its URL.
const mostSitesShown = 200

func (c *Console) listOfSites(v *visit) error {
	if !v.IsNetwork() {
		return complain(http.StatusNotFound, "This console is for one site. Start it with --network for all of a network's.")
	}
	view := &siteView{}
	var fleet pages.Answer[operator.Fleet]
	v.fetchQueues(&view.queueView)
	v.fetchFleet(&fleet)
	v.reading.Wait()

	counts := map[uint64]report.QueueStatus{}
	for _, sum := range report.SumSites(view.Counts.Value) {
		counts[sum.SiteID] = sum
	}
	pools := slices.DeleteFunc(slices.Clone(fleet.Value.Machines), func(m operator.Machine) bool { return !m.Serves() })
	for _, site := range c.scope(v.Site).Sites {
		row := siteRow{QueueStatus: counts[site.ID], IsUnserved: fleet.IsKnown}
		row.Place = site.Place()
		if err := v.unreadable[row.Place]; err != nil {
			row.Failure = err.Error()
		}
		for _, m := range pools {
			row.IsUnserved = row.IsUnserved && !m.Bulletin.HasSite(site.ID)
			if failure := m.Bulletin.FailureOf(site.ID); failure != nil {
				row.Failure = failure.Error
			}
		}
		view.Sites = append(view.Sites, row)
	}
	gravity := func(row siteRow) int { return slices.Index([]bool{row.Failure != "", row.IsUnserved, true}, true) }
	slices.SortStableFunc(view.Sites, func(a, b siteRow) int {
		return cmp.Or(gravity(a)-gravity(b), cmp.Compare(b.GivenUp(), a.GivenUp()), cmp.Compare(b.Claimable, a.Claimable))
	})
	view.Unlisted = max(len(view.Sites)-mostSitesShown, 0)
	view.Sites = view.Sites[:len(view.Sites)-view.Unlisted]
	return v.showLive("sites", "Sites", view)
}
