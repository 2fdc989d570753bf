package operator

import (
	"cmp"
	"context"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Failures is the jobs that are buried or failed now, in groups, of which the one with the latest failure is first.
type Failures struct {
	Groups []report.FailureGroup
	// IsPartial says that a source has more than are grouped.
	IsPartial bool
}

// Failures groups those that match, across the sites.
func (s Scope) Failures(ctx context.Context, f report.Filter) (all Failures, err error) {
	positions := map[[3]string]int{}
	for _, p := range s.parts() {
		reports, hasFailures := p.reports().(source.FailureReports)
		if !hasFailures {
			continue
		}
		groups, isPartial, err := reports.Failures(ctx, f)
		if err := p.explain(err); err != nil {
			return all, err
		}
		all.IsPartial = all.IsPartial || isPartial
		for _, group := range groups {
			group.Place, group.Sites = p.Place, 1
			// As the filter compares them, since a group's buttons are for all that it matches on any site.
			key := [3]string{group.Source, jobs.Fold(group.Handler), jobs.Fold(group.Shape)}
			if at, isKnown := positions[key]; isKnown {
				merge(&all.Groups[at], group)
			} else {
				positions[key], all.Groups = len(all.Groups), append(all.Groups, group)
			}
		}
	}
	slices.SortStableFunc(all.Groups, func(a, b report.FailureGroup) int { return cmp.Compare(b.Last, a.Last) })
	return all, nil
}

func merge(g *report.FailureGroup, other report.FailureGroup) {
	if other.Last > g.Last {
		g.Last, g.Place, g.NewestID = other.Last, other.Place, other.NewestID
	}
	g.MayRetry = g.MayRetry || other.MayRetry
	g.Differs = g.Differs || other.Differs || other.Example != g.Example
	g.Count, g.Sites, g.First = g.Count+other.Count, g.Sites+1, min(g.First, other.First)
}

// Buried counts them, and returns the latest few. It reads no payload.
func (s Scope) Buried(ctx context.Context, queues []string) (all report.BuriedNow, err error) {
	for _, p := range s.parts() {
		reports, hasFailures := p.reports().(source.FailureReports)
		if !hasFailures {
			continue
		}
		own, err := reports.Buried(ctx, queues)
		if err := p.explain(err); err != nil {
			return all, err
		}
		for _, burial := range own.Latest {
			burial.Place = p.Place
			all.Latest = append(all.Latest, burial)
		}
		slices.SortStableFunc(all.Latest, func(a, b report.Burial) int { return cmp.Compare(a.AgoS, b.AgoS) })
		all.Total, all.Latest = all.Total+own.Total, all.Latest[:min(len(all.Latest), report.LatestBurials)]
	}
	return all, nil
}
