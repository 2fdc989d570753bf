package console

import (
	"context"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
)

type overview struct {
	figures
	queueView
	Fleet pages.Answer[operator.Fleet]
	// Attention is what an operator should look at first.
	Review    pages.Answer[*attention.Review]
	Attention []concern
	Unlisted  int
}

func (c *Console) overview(v *visit) error {
	o := &overview{}
	if err := v.fetchFigures(&o.figures); err != nil {
		return err
	}
	v.fetchQueues(&o.queueView)
	v.fetchFleet(&o.Fleet)
	// All the sites are reviewed, whichever is shown, since an expectation may be met on any.
	fetchFor(v, nil, &o.Review, "attention", func(ctx context.Context, scope operator.Scope) (*attention.Review, error) {
		return c.reviewer.Review(ctx, scope, attention.Viewer{})
	})
	v.reading.Wait()
	if o.Review.IsKnown {
		o.Attention, o.Unlisted = v.concerns(o.Review.Value)
	}
	return v.showLive("overview", "Overview", o)
}

// Machines is the fleet.
func (o *overview) Machines() pages.Machines { return pages.SortMachines(o.Fleet.Value.Machines, "") }

// concern is one thing that is wrong, and where to go about it.
type concern struct {
	attention.Concern
	Link string
}

const mostConcerns = 12

func (v *visit) concerns(review *attention.Review) (shown []concern, unlisted int) {
	for _, c := range review.Concerns {
		if isOfOtherSite := v.Site != nil && c.SiteID != 0 && c.SiteID != v.Site.SiteID; isOfOtherSite {
			continue
		}
		if len(shown) == mostConcerns {
			unlisted++
		} else {
			shown = append(shown, concern{c, v.toConcern(c)})
		}
	}
	return shown, unlisted
}

func (v *visit) toConcern(c attention.Concern) string {
	var site []any
	if c.SiteID != 0 {
		site = []any{"site", c.SiteID}
	}
	switch c.Kind {
	case attention.Failed:
		return v.To("failures", append(site, "source", c.Source, "handler", exactly(c.Handler), "shape", c.Shape)...)
	case attention.Expected:
		return v.To("jobs", append(site, "handler", exactly(c.Handler))...)
	case attention.Missed:
		return v.To("recurring", site...)
	case attention.Late, attention.Stopped:
		if c.JobID != 0 {
			return v.ToJob(c.Place, c.Source, c.JobID)
		}
		return v.To("queues", site...)
	case attention.Site:
		if v.IsNetwork() {
			return v.To("sites")
		}
	}
	return v.To("machines")
}
