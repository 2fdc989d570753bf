package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// This file picks the jobs that a link or a list's ticks name. Beside job=KEY, each has KEY=STAMP.STATUS, which is how
// its page showed it. So a page that is stale, or is asked for again by Back, does not lead to a job that has moved on.

// Shown writes a state for a link or a form.
func (v *visit) Shown(state report.State) string { return fmt.Sprint(state.Stamp, ".", state.Status) }

func parseShown(text string) (report.State, error) {
	number, status, _ := strings.Cut(text, ".")
	stamp, err := strconv.ParseUint(number, 10, 32)
	if err != nil {
		return report.State{}, complain(http.StatusBadRequest, "%.80q is not how a page has shown a job.", text)
	}
	return report.State{Status: status, Stamp: uint32(stamp)}, nil
}

// namedJobs is those of one source of one site. One that is named by hand has not been shown.
type namedJobs struct {
	operator.Selection
	site  operator.Scope
	ids   []uint64
	shown report.States
}

func (v *visit) namedJobs() (all []*namedJobs, err error) {
	scope := v.console.scope(nil)
	for _, key := range slices.Compact(slices.Sorted(slices.Values(v.Query["job"]))) {
		job, err := parseCursor(key)
		if err != nil {
			return nil, err
		}
		site := scope.OfSite(job.SiteID).Only(job.Source)
		if len(site.Sites) == 0 {
			return nil, complain(http.StatusNotFound, "The job %s is of a site or a source that this console does not have.", key)
		}
		place := site.Sites[0].Place()
		// They are sorted, so those of one source and site come together.
		if last := len(all) - 1; last < 0 || all[last].Place != place || all[last].Source != job.Source {
			all = append(all, &namedJobs{Selection: operator.Selection{Place: place, Source: job.Source}, site: site, shown: report.States{}})
		}
		named := all[len(all)-1]
		named.ids = append(named.ids, job.Within)
		if v.Query.Has(key) {
			named.shown[job.Within], err = parseShown(v.Query.Get(key))
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (v *visit) pickByName(ctx context.Context, p *plan) error {
	all, err := v.namedJobs()
	if err != nil {
		return err
	}
	for _, named := range all {
		named.Jobs, err = named.site.States(ctx, named.Source, named.ids, nil)
		if err != nil {
			return fmt.Errorf("the database has not said how the jobs stand, and nothing was changed: %w", err)
		}
		for _, id := range named.ids {
			if why := named.whyLeftOut(id); why != nil {
				p.LeftOut = append(p.LeftOut, why.Error())
				delete(named.Jobs, id)
			}
		}
		if len(named.Jobs) > 0 {
			p.Selections = append(p.Selections, named.Selection)
		}
	}
	return nil
}

func (n *namedJobs) whyLeftOut(id uint64) error {
	now, exists := n.Jobs[id]
	why := n.shown.ChangeSince(id, now)
	if !exists {
		why = report.UnknownJob(id)
	}
	return onSite(n.Place, why)
}
