package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Scope is one site, or some of a network's, by ascending id. Its reports go through each source of each.
type Scope []*Operator

// Scope has the operator's site alone.
func (o *Operator) Scope() Scope { return Scope{o} }

// Site is the operator of one of them, or nil. Outside a network the id is zero.
func (s Scope) Site(id uint64) *Operator {
	if i := slices.IndexFunc(s, func(o *Operator) bool { return o.Place.SiteID == id }); i >= 0 {
		return s[i]
	}
	return nil
}

// Only narrows it to one source.
func (s Scope) Only(source jobs.Source) (narrowed Scope) {
	for _, o := range s {
		if o.sources().Has(source) {
			one := *o
			one.sources = func() jobs.Sources { return jobs.Sources{source} }
			narrowed = append(narrowed, &one)
		}
	}
	return narrowed
}

// part is one source of one site.
type part struct {
	*Operator
	source jobs.Source
	reader reader
}

func (s Scope) parts() (parts []part) {
	for _, o := range s {
		for _, source := range o.sources() {
			parts = append(parts, part{o, source, o.readers[source]})
		}
	}
	return parts
}

// explain is nil for a table that need not exist: a site may have been deleted, or keep its actions elsewhere.
func (p part) explain(err error) error {
	isInNetwork := p.Place.SiteID != 0
	switch {
	case err == nil, dberr.MissingTable(err) && (isInNetwork || p.source.HasHookJobs()):
		return nil
	case isInNetwork:
		return fmt.Errorf("read the site %s: %w", p.Place.Site, err)
	}
	return err
}

// Cursor is a place in a search. The zero value is its start.
type Cursor struct {
	SiteID uint64
	Source jobs.Source
	// Within is the source's own, such as the id below which to go on.
	Within uint64
}

func (c Cursor) isAfter(p part) bool {
	position := func(source jobs.Source) int { return slices.Index(jobs.AllSources(), source) }
	return cmp.Or(cmp.Compare(c.SiteID, p.Place.SiteID), cmp.Compare(position(c.Source), position(p.source))) > 0
}

// Found is a page of a search.
type Found struct {
	Jobs []JobSummary
	// Next is nil at the end. IsOutOfTime says that the page is short because the search has stopped there.
	Next        *Cursor
	IsOutOfTime bool
}

// Search goes site by site and source by source, each newest first, until it has limit jobs or has used up its time.
func (s Scope) Search(ctx context.Context, f Filter, from Cursor, limit int, allowed time.Duration) (found Found, err error) {
	began := time.Now()
	for _, p := range slices.DeleteFunc(s.parts(), from.isAfter) {
		at := Cursor{SiteID: p.Place.SiteID, Source: p.source}
		if at.SiteID == from.SiteID && at.Source == from.Source {
			at = from
		}
		for isAtEnd := false; !isAtEnd; isAtEnd = at.Within == 0 {
			if isFull := len(found.Jobs) == limit; isFull || time.Since(began) > allowed {
				found.Next, found.IsOutOfTime = &at, !isFull
				return found, nil
			}
			var rows []JobSummary
			rows, at.Within, err = p.reader.page(ctx, f, at.Within, limit-len(found.Jobs))
			if err := p.explain(err); err != nil {
				return found, err
			}
			for _, row := range rows {
				row.Place = p.Place
				found.Jobs = append(found.Jobs, row)
			}
		}
	}
	return found, nil
}

// Selection is some jobs of one source of one site.
type Selection struct {
	Place  Place
	Source jobs.Source
	Jobs   States
}

// Select returns up to limit jobs that match, and that the verb is meant for when it is used on many at once.
func (s Scope) Select(ctx context.Context, verb Verb, f Filter, limit int) (selections []Selection, err error) {
	f.Statuses = slices.DeleteFunc(verb.StatusesInBulk(), func(status string) bool { return !f.Allows(status) })
	for _, p := range s.parts() {
		hasNoMeaning := len(f.Statuses) == 0 || verb == Retry && p.source == jobs.Cron
		if hasNoMeaning || limit == 0 {
			continue
		}
		states, err := p.reader.states(ctx, f, limit)
		if err := p.explain(err); err != nil {
			return nil, err
		}
		if len(states) > 0 {
			selections, limit = append(selections, Selection{p.Place, p.source, states}), limit-len(states)
		}
	}
	return selections, nil
}

// Failures is the jobs that are buried or failed now, in groups, of which the one with the latest failure is first.
type Failures struct {
	Groups []FailureGroup
	// IsPartial says that a source has more than are grouped.
	IsPartial bool
}

// Failures groups those that match, across the sites.
func (s Scope) Failures(ctx context.Context, f Filter) (all Failures, err error) {
	positions := map[[3]string]int{}
	for _, p := range s.parts() {
		groups, isPartial, err := p.reader.failures(ctx, f)
		if err := p.explain(err); err != nil {
			return all, err
		}
		all.IsPartial = all.IsPartial || isPartial
		for _, group := range groups {
			group.Place, group.Sites = p.Place, 1
			// As the filter compares them, since a group's buttons are for all that it matches on any site.
			key := [3]string{group.Source, jobs.Fold(group.Handler), jobs.Fold(group.Shape)}
			if at, isKnown := positions[key]; isKnown {
				all.Groups[at].merge(group)
			} else {
				positions[key], all.Groups = len(all.Groups), append(all.Groups, group)
			}
		}
	}
	slices.SortStableFunc(all.Groups, func(a, b FailureGroup) int { return cmp.Compare(b.Last, a.Last) })
	return all, nil
}

func (g *FailureGroup) merge(other FailureGroup) {
	if other.Last > g.Last {
		g.Last, g.Place, g.NewestID = other.Last, other.Place, other.NewestID
	}
	g.Differs = g.Differs || other.Differs || other.Example != g.Example
	g.Count, g.Sites, g.First = g.Count+other.Count, g.Sites+1, min(g.First, other.First)
}

// BuriedNow is what is buried, failed actions and events among it.
type BuriedNow struct {
	Total  int64
	Latest []Burial
}

const latestBurials = 8

// Buried counts them, and returns the latest few. It reads no payload.
func (s Scope) Buried(ctx context.Context, queues []string) (all BuriedNow, err error) {
	for _, p := range s.parts() {
		own, err := p.reader.buried(ctx, queues)
		if err := p.explain(err); err != nil {
			return all, err
		}
		for _, burial := range own.Latest {
			burial.Place = p.Place
			all.Latest = append(all.Latest, burial)
		}
		slices.SortStableFunc(all.Latest, func(a, b Burial) int { return cmp.Compare(a.AgoS, b.AgoS) })
		all.Total, all.Latest = all.Total+own.Total, all.Latest[:min(len(all.Latest), latestBurials)]
	}
	return all, nil
}
