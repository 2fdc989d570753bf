package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// This file carries out a change that has been confirmed.

func (c *Console) apply(v *visit) error {
	p := c.plans.find(v.Query.Get("plan"))
	if p == nil {
		return complain(http.StatusGone, "That confirmation is too old, so sending it now has changed nothing. Activity shows what has been done.")
	}
	// A repeat, such as a double click, waits for the first and is led to its result.
	p.confirmed.Do(func() {
		begun := entry{Action: string(p.Verb), Done: p.Verb.Done(), Subject: p.subject(), From: v.r.RemoteAddr, Total: p.Count(), Back: p.Back}
		number, _ := c.journal.run(begun, func(ctx context.Context, note notes) error { return c.carryOut(ctx, p, note) })
		p.change.Store(int64(number))
	})
	redirect(v.w, fmt.Sprint(v.To("activity"), "#change-", p.change.Load()))
	return nil
}

func (p *plan) subject() string {
	var parts []string
	for _, term := range p.Terms {
		parts = append(parts, term[0]+" "+term[1])
	}
	if p.IsByFilter {
		for _, site := range p.Sites() {
			parts = append(parts, site[1]+" on "+site[0])
		}
		return "jobs of " + strings.Join(parts, ", ")
	}
	for _, picked := range p.Selections {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%s %s %s", picked.Place.Site, picked.Source.Name(), strings.Trim(fmt.Sprint(picked.Jobs.IDs()), "[]"))))
	}
	return strings.Join(parts, "; ")
}

// carryOut lets no site's failure stop another.
func (c *Console) carryOut(ctx context.Context, p *plan, note notes) (failures error) {
	scope := c.scope(nil)
	for _, picked := range p.Selections {
		site := scope.OfSite(picked.Place.SiteID)
		if len(site.Sites) == 0 {
			note.outcome(picked, report.Changed{Refused: []error{fmt.Errorf("the site %s is no longer served", picked.Place.Site)}})
			continue
		}
		changed, err := c.config.Apply(ctx, site, report.Change{
			Verb: p.Verb, Source: picked.Source, IDs: picked.Jobs.IDs(), Seen: picked.Jobs, IsByFilter: p.IsByFilter, Progress: note.progress,
		})
		for i, refusal := range changed.Refused {
			changed.Refused[i] = onSite(picked.Place, refusal)
		}
		note.outcome(picked, changed)
		failures = errors.Join(failures, onSite(picked.Place, err))
		if ctx.Err() != nil {
			break
		}
	}
	return failures
}

func (c *Console) activity(v *visit) error {
	return v.showLive("activity", "Activity", c.journal.latest())
}
