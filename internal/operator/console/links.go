package console

import (
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// This file has the links between the pages, for the templates.

// To is the link to a page for the same site, with pairs of names and values.
func (v *visit) To(page string, pairs ...any) string {
	return link(page, with(url.Values{"site": v.Query["site"]}, pairs))
}

// Keeping is To with this visit's other values too, but for its place in a list.
func (v *visit) Keeping(page string, pairs ...any) string {
	query := maps.Clone(v.Query)
	query.Del("from")
	return link(page, with(query, pairs))
}

// Here is the link to this very page.
func (v *visit) Here() string { return link(path.Base(v.r.URL.Path), v.Query) }

// ToJob is the link to a job's page.
func (v *visit) ToJob(place report.Place, source string, id uint64) string {
	if place.SiteID == 0 {
		return v.To("job", "source", source, "id", id)
	}
	return v.To("job", "source", source, "id", id, "site", place.SiteID)
}

func with(query url.Values, pairs []any) url.Values {
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(fmt.Sprint(pair[0]), fmt.Sprint(pair[1]))
	}
	return query
}

// tab is an entry of the navigation.
type tab struct {
	Title, Link string
	IsCurrent   bool
}

// Tabs is the navigation.
func (v *visit) Tabs() (tabs []tab) {
	for _, title := range []string{"Overview", "Failures", "Jobs", "Recurring", "Handlers", "Queues", "Sites", "Machines", "Activity"} {
		page := strings.ToLower(title)
		if page != "sites" || v.IsNetwork() {
			tabs = append(tabs, tab{title, v.To(strings.TrimPrefix(page, "overview")), page == v.Page})
		}
	}
	return tabs
}
