package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// plan is a change that has been counted for someone to confirm. It keeps how each job stood, so that
// what is changed is what was shown: no job that has come to match since, and none that has moved on.
type plan struct {
	Key  string
	Verb report.Verb
	// Terms is the filter that has picked the jobs, as pairs. It is empty for jobs that were named.
	Terms      [][2]string
	IsByFilter bool
	// IsUnfiltered says that only statuses narrow it.
	IsUnfiltered bool
	// IsPartial says that more match than one change takes.
	IsPartial  bool
	Selections []operator.Selection
	// LeftOut has a sentence for each named job that is no longer as its page showed it, and for the first that would be refused.
	LeftOut []string
	// Back is the page that it was asked for from.
	Back   string
	madeAt time.Time

	confirmed sync.Once
	// change is the number of its entry in the journal, once it has one.
	change atomic.Int64
}

// Count is how many jobs it is for.
func (p *plan) Count() (count int) {
	for _, picked := range p.Selections {
		count += len(picked.Jobs)
	}
	return count
}

// CountBySource is Count by the name of each source.
func (p *plan) CountBySource() map[string]int {
	counts := map[string]int{}
	for _, picked := range p.Selections {
		counts[picked.Source.Name()] += len(picked.Jobs)
	}
	return counts
}

// mostSitesNamed keeps a confirmation short.
const mostSitesNamed = 20

// Sites names those of a network that it is for, each with its count.
func (p *plan) Sites() (pairs [][2]string) {
	counts := map[string]int{}
	for _, picked := range p.Selections {
		if picked.Place.Site != "" {
			counts[picked.Place.Site] += len(picked.Jobs)
		}
	}
	for _, site := range slices.Sorted(maps.Keys(counts)) {
		if len(pairs) == mostSitesNamed {
			return append(pairs, [2]string{"other sites", pages.Count(len(counts) - mostSitesNamed)})
		}
		pairs = append(pairs, [2]string{site, pages.Count(counts[site])})
	}
	return pairs
}

// CountByStatus is Count by each status.
func (p *plan) CountByStatus() map[string]int {
	counts := map[string]int{}
	for _, picked := range p.Selections {
		for _, state := range picked.Jobs {
			counts[state.Status]++
		}
	}
	return counts
}

const (
	mostInPlan = 100_000
	mostPlans  = 50
	// mostInPlans bounds the memory of all that are kept.
	mostInPlans = 10 * mostInPlan
	planLife    = 15 * time.Minute
	countTime   = 15 * time.Second
)

// plans is the latest, confirmed or not, oldest first.
type plans struct {
	mu   sync.Mutex
	list []*plan
}

func (p *plans) keep(made *plan) {
	made.Key, made.madeAt = rand.Text(), time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.list = append(p.list, made)
	kept := 0
	for _, one := range p.list {
		kept += one.Count()
	}
	for len(p.list) > mostPlans || kept > mostInPlans {
		kept -= p.list[0].Count()
		p.list = slices.Delete(p.list, 0, 1)
	}
}

// find is nil for a plan that has been forgotten, or has waited too long to be confirmed.
func (p *plans) find(key string) *plan {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, one := range p.list {
		isConfirmed := one.change.Load() != 0
		if one.Key == key && (isConfirmed || time.Since(one.madeAt) < planLife) {
			return one
		}
	}
	return nil
}

var verbs = []report.Verb{report.Retry, report.Run, report.Cancel, report.Delete}

func (c *Console) confirm(v *visit) (err error) {
	p := &plan{Verb: report.Verb(strings.ToLower(v.Query.Get("verb"))), Back: ownLink(v.Query.Get("back"))}
	if !slices.Contains(verbs, p.Verb) {
		return complain(http.StatusBadRequest, "The verb is %.80q: want retry, run, cancel or delete.", p.Verb)
	}
	ctx, cancel := context.WithTimeout(v.r.Context(), countTime)
	defer cancel()
	p.IsByFilter = v.Query.Has("all")
	if p.IsByFilter {
		err = v.pickByFilter(ctx, p)
	} else {
		err = v.pickByName(ctx, p)
	}
	if err != nil {
		return err
	}
	c.leaveOutRefused(ctx, p)
	c.plans.keep(p)
	v.send(http.StatusOK, "confirm", "Confirm", p)
	return nil
}

func (v *visit) pickByFilter(ctx context.Context, p *plan) error {
	s, err := v.search()
	if err != nil {
		return err
	}
	labels := map[string]string{"named": "handler has", "payload": "arguments have", "shape": "errors like"}
	for _, name := range []string{"source", "queue", "handler", "named", "payload", "error", "shape", "since", "until"} {
		if value := v.Query.Get(name); value != "" {
			p.Terms = append(p.Terms, [2]string{cmp.Or(labels[name], name), value})
		}
	}
	p.IsUnfiltered = len(p.Terms) == 0
	statuses := slices.DeleteFunc(p.Verb.StatusesInBulk(), func(status string) bool { return !s.Allows(status) })
	p.Terms = append(p.Terms, [2]string{"status", strings.Join(statuses, " or ")})
	if v.Site != nil {
		p.Terms = append(p.Terms, [2]string{"site", v.Site.Site})
	}
	scope, unreadable := tolerant(v.console.scope(v.Site))
	p.Selections, err = s.narrow(scope).Select(ctx, p.Verb, s.Filter, mostInPlan)
	v.unreadable = unreadable
	if err != nil {
		return fmt.Errorf("the database has not counted the jobs, and nothing was changed: %w", err)
	}
	p.IsPartial = p.Count() == mostInPlan
	return nil
}

// mostTried is the largest retry that is tried out first. The change itself reports the refusals of a larger one.
const mostTried = 200

// leaveOutRefused has each source say what it would refuse to retry.
func (c *Console) leaveOutRefused(ctx context.Context, p *plan) {
	if p.Verb != report.Retry || p.Count() > mostTried {
		return
	}
	for _, picked := range p.Selections {
		tried, err := tryRetry(ctx, c.scope(nil).OfSite(picked.Place.SiteID), picked.Source, picked.Jobs.IDs(), p.IsByFilter)
		if err != nil {
			continue // the change will say what is wrong
		}
		maps.DeleteFunc(picked.Jobs, func(id uint64, _ report.State) bool { return !slices.Contains(tried.Done, id) })
		for _, refusal := range tried.Refused[:min(len(tried.Refused), mostRefusals)] {
			p.LeftOut = append(p.LeftOut, onSite(picked.Place, refusal).Error())
		}
	}
	p.Selections = slices.DeleteFunc(p.Selections, func(picked operator.Selection) bool { return len(picked.Jobs) == 0 })
}

func tryRetry(ctx context.Context, site operator.Scope, source jobs.Source, ids []uint64, isByFilter bool) (report.Changed, error) {
	return site.Apply(ctx, report.Change{Verb: report.Retry, Source: source, IDs: ids, IsByFilter: isByFilter, IsDryRun: true})
}

func onSite(place report.Place, err error) error {
	if err == nil || place.Site == "" {
		return err
	}
	return fmt.Errorf("on %s, %w", place.Site, err)
}
