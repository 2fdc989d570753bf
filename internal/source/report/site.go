package report

import (
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
)

// SiteDB is the database of one site, as a source's reports need it.
type SiteDB struct {
	// Place is the zero value outside a network.
	Place Place
	// DB has the pool's own tables.
	DB *client.DB
	// WordPress is the site's own database, which is DB as a rule. It is nil unless a source that NeedsWordPress is wanted.
	WordPress *client.DB
	// Budgets decides which jobs count as over budget.
	Budgets jobs.Budgets
	// LacksClaims says that no pool has made its tables for this site of a network yet.
	LacksClaims bool
	// Roster is nil outside a network, and Listed is the site in it.
	Roster *roster.Roster
	Listed roster.Site
	// IsHosted says that a host serves it. Like a site of a network, it is then not booted for the events that only look for jobs.
	IsHosted bool
	// Unreadable, if set, is told of a network's site whose tables are refused, which then fails no read.
	Unreadable func(Place, error)
}

// Explain names the site of a network in an error of a read. It is nil for a missing table there, since the site may have been deleted.
func (s SiteDB) Explain(err error) error {
	switch {
	case err == nil || s.Place.SiteID == 0:
		return err
	case dberr.MissingTable(err):
		return nil
	case s.Unreadable != nil && dberr.ConcernsOneTable(err):
		s.Unreadable(s.Place, err)
		return nil
	}
	return fmt.Errorf("read the site %s: %w", s.Place.Site, err)
}

// SiteSource is one source of one site.
type SiteSource struct {
	SiteDB
	Source jobs.Source
}
