package operator

import (
	"fmt"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Scope is the sites to report on, each with its sources. A lone site is a network of one, whose id is zero.
//
// Where a method takes queues, they narrow the sources that have any, and none means all.
type Scope struct {
	// Databases is the lone site's, or the network's own.
	source.Databases
	// Roster is nil for a lone site.
	Roster *roster.Roster
	// Budgets decides which jobs count as over budget.
	Budgets jobs.Budgets
	// Sites is by ascending id.
	Sites []Member
	// IsHosted and Unreadable are those of report.SiteDB.
	IsHosted   bool
	Unreadable func(report.Place, error)
}

// Member is one site of a scope.
type Member struct {
	roster.Site
	Sources jobs.Sources
	// Only a pool knows these: that the site has nothing due or running, and why it does not load.
	IsIdle  bool
	Failure string
	// IsUpdating says that the failure is only maintenance mode.
	IsUpdating bool
}

// Place is what the site's rows say of it.
func (m Member) Place() report.Place { return report.PlaceOf(m.Site.Site) }

// IsNetwork is false for a lone site.
func (s Scope) IsNetwork() bool { return s.Roster != nil }

// Where narrows it to some of the sites.
func (s Scope) Where(keep func(Member) bool) Scope {
	s.Sites = slices.DeleteFunc(slices.Clone(s.Sites), func(site Member) bool { return !keep(site) })
	return s
}

// OfSite narrows it to one site, or to none if it has no such id.
func (s Scope) OfSite(id uint64) Scope {
	return s.Where(func(site Member) bool { return site.ID == id })
}

// Only narrows it to some sources, and to the sites that have any of them.
func (s Scope) Only(wanted ...jobs.Source) Scope {
	all := s.Sites
	s.Sites = nil
	for _, site := range all {
		site.Sources = slices.DeleteFunc(slices.Clone(site.Sources), func(one jobs.Source) bool { return !slices.Contains(wanted, one) })
		if len(site.Sources) > 0 {
			s.Sites = append(s.Sites, site)
		}
	}
	return s
}

// Find is nil unless the text is the id or the URL of one of its sites.
func (s Scope) Find(text string) *Member {
	name, err := sites.ParseName(text)
	if err != nil {
		return nil
	}
	at := slices.IndexFunc(s.Sites, func(site Member) bool { return name.Means(site.Site.Site) })
	if at < 0 {
		return nil
	}
	return &s.Sites[at]
}

func (s Scope) ownDB() report.SiteDB {
	return report.SiteDB{DB: s.DB, WordPress: s.WordPressDB, Budgets: s.Budgets, IsHosted: s.IsHosted}
}

func (s Scope) dbOf(site Member) report.SiteDB {
	if !s.IsNetwork() {
		return s.ownDB()
	}
	own := s.For(s.Roster.TablesOf(site.ID))
	return report.SiteDB{
		Place: site.Place(), DB: own.DB, WordPress: own.DB, Budgets: s.Budgets,
		LacksClaims: !site.HasClaims(), Roster: s.Roster, Listed: site.Site, Unreadable: s.Unreadable,
	}
}

// part is one source of one site.
type part struct{ report.SiteSource }

func (s Scope) partsOf(site Member) (parts []part) {
	db := s.dbOf(site)
	for _, one := range site.Sources {
		parts = append(parts, part{report.SiteSource{SiteDB: db, Source: one}})
	}
	return parts
}

func (s Scope) parts() (parts []part) {
	for _, site := range s.Sites {
		parts = append(parts, s.partsOf(site)...)
	}
	return parts
}

// partsFor is those of one driver, as its reports on many sites take them.
func (s Scope) partsFor(driver source.Driver) (own []report.SiteSource) {
	for _, p := range s.Only(driver.Sources()...).parts() {
		own = append(own, p.SiteSource)
	}
	return own
}

func (p part) reports() source.Reports { return driverOf[p.Source].Reports(p.SiteSource) }

// keepsJobsElsewhere reports whether the error is that of a table which the source need not have.
func (p part) keepsJobsElsewhere(err error) bool {
	return dberr.MissingTable(err) && Sources.Of(p.Source).MayLackTables
}

// explain is nil for a table that need not exist.
func (p part) explain(err error) error {
	if p.keepsJobsElsewhere(err) {
		return nil
	}
	return p.Explain(err)
}

// As returns an optional side of the reports of a scope that has one source of one site. The error for a source
// that lacks it ends in the words of cannot, such as "be purged".
func As[Side any](s Scope, cannot string) (side Side, err error) {
	parts := s.parts()
	if len(parts) != 1 {
		return side, fmt.Errorf("this works on one source of one site, and has %d", len(parts))
	}
	side, hasSide := parts[0].reports().(Side)
	if !hasSide {
		return side, fmt.Errorf("the jobs of the source %s cannot %s", parts[0].Source.Name(), cannot)
	}
	return side, nil
}
