package console

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// This file reads what a page shows.

// fetch begins to fill in an answer, which is there once v.reading has been waited for. The visit's site is added to the key.
func fetch[T any](v *visit, into *pages.Answer[T], key string, read func(context.Context, operator.Scope) (T, error)) {
	fetchFor(v, v.Site, into, key, read)
}

// partial is what has been read of the sites that could be.
type partial[T any] struct {
	value      T
	unreadable unreadableSites
}

// unreadableSites has the error of each.
type unreadableSites map[report.Place]error

// tolerant lets reads of the scope go on without the sites that it returns. One goroutine at a time may use it.
func tolerant(scope operator.Scope) (operator.Scope, unreadableSites) {
	unreadable := unreadableSites{}
	scope.Unreadable = func(site report.Place, err error) { unreadable[site] = err }
	return scope, unreadable
}

// sentences names the first few.
func (u unreadableSites) sentences() (all []string) {
	const mostNamed = 3
	sites := slices.SortedFunc(maps.Keys(u), func(a, b report.Place) int { return cmp.Compare(a.SiteID, b.SiteID) })
	for _, site := range sites[:min(len(sites), mostNamed)] {
		all = append(all, fmt.Sprintf("The site %s cannot be read, and is left out: %.200s.", site.Site, u[site]))
	}
	if more := len(sites) - mostNamed; more > 0 {
		all = append(all, fmt.Sprintf("So are %d more.", more))
	}
	return all
}

// fetchFor is fetch for one site, or for nil all of them.
func fetchFor[T any](v *visit, site *report.Place, into *pages.Answer[T], key string, read func(context.Context, operator.Scope) (T, error)) {
	c := v.console
	paced := pages.Shared(&c.reads, fmt.Sprint(site, key), func(ctx context.Context) (partial[T], error) {
		scope, unreadable := tolerant(c.scope(site))
		value, err := read(ctx, scope)
		return partial[T]{value, unreadable}, err
	})
	v.reading.Go(func() {
		answer := paced.Get()
		*into = pages.Answer[T]{Value: answer.Value.value, Trust: answer.Trust}
		v.mu.Lock()
		defer v.mu.Unlock()
		maps.Copy(v.unreadable, answer.Value.unreadable)
		if into.Err != nil {
			v.Trouble = "The database has not answered: " + into.Err.Error()
		} else if into.IsOverdue && v.Trouble == "" {
			v.Trouble = "The database is slow to answer, so some figures are unknown or old."
		}
	})
}

// Unreadable is for the top of the page.
func (v *visit) Unreadable() []string { return v.unreadable.sentences() }
