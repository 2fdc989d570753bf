// Package roster lists the sites of a network, and the tables that each has. It boots none of them.
package roster

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// Site is one row of the network's list.
type Site struct {
	jobs.Site
	// IsSelected says that the settings ask for it, and IsSuspended that it is archived, deactivated or marked as spam.
	IsSelected, IsSuspended bool
	// Tables is the kinds of those that it has, among all that were looked for. A plugin's tables outlast its deactivation.
	Tables []string
	// Sources is those of the wanted ones that it has the tables of.
	Sources jobs.Sources
}

// The kinds of table that are always looked for.
const (
	Options   = "options"
	Machines  = "machines"
	Claims    = "claims"
	Leases    = "leases"
	Schedules = "pool_schedules"
)

// Has reports whether it has tables of all the kinds.
func (s Site) Has(kinds ...string) bool {
	return !slices.ContainsFunc(kinds, func(kind string) bool { return !slices.Contains(s.Tables, kind) })
}

// HasClaims reports whether a pool has made all its own tables that go with a table of jobs. An earlier release had only Claims of these.
func (s Site) HasClaims() bool { return s.Has(Claims, Leases, Schedules) }

// IsWanted reports whether its jobs are to be run.
func (s Site) IsWanted() bool { return s.IsSelected && !s.IsSuspended }

// IsServed reports whether they also can be: a site is listed before its tables are made.
func (s Site) IsServed() bool { return s.IsWanted() && s.Has(Options) }

// Roster reads a network's list.
type Roster struct {
	DB        *client.DB
	Selection sites.Selection
	// Lone, if set, is the id of its only site. It then needs no network.
	Lone uint64
	// NetworkPrefix begins the name of every table, and Tables is what follows a site's prefix in those of the plugin.
	NetworkPrefix string
	Tables        database.Tables
	// Charset is that of database.WordPress.
	Charset string
	// Sources is those that are wanted, and HasDefaultQueue says that so is the queue which a site's own runner works on.
	Sources         jobs.Sources
	HasDefaultQueue bool
	// Kinds is, for each of Sources, the kinds of table to look for. A site has the source if it has the first.
	Kinds map[jobs.Source][]string
}

// TablesOf names a site's tables.
func (r *Roster) TablesOf(id uint64) (database.Tables, database.WordPress) {
	prefix := r.prefixOf(id)
	ofPlugin := r.Tables.Renamed(func(name string) string { return prefix + name })
	return ofPlugin, database.WordPress{Prefix: prefix, NetworkPrefix: r.NetworkPrefix, Blog: id, Charset: r.Charset}
}

func (r *Roster) prefixOf(id uint64) string {
	if id == 1 {
		return r.NetworkPrefix
	}
	return r.NetworkPrefix + strconv.FormatUint(id, 10) + "_"
}

// isSuspended compares with text, since the columns of an old network are enumerations.
const isSuspended = `(archived <> '0' OR deleted <> '0' OR spam <> '0')`

// Count counts the sites in a network's table of them that are not suspended.
func Count(ctx context.Context, db *client.DB, schema, table string) (count int, err error) {
	_, err = db.One(ctx, `SELECT COUNT(*) FROM `+sqltext.QuoteName(schema)+`.`+sqltext.QuoteName(table)+` WHERE NOT `+isSuspended, nil, &count)
	return count, err
}

// Read lists every site, by id.
func (r *Roster) Read(ctx context.Context) (all []Site, err error) {
	if all, err = r.list(ctx); err != nil {
		return nil, fmt.Errorf("list the network's sites: %w", err)
	}
	if err := r.findTables(ctx, all); err != nil {
		return nil, fmt.Errorf("list the sites' tables: %w", err)
	}
	return all, nil
}

func (r *Roster) list(ctx context.Context) (all []Site, err error) {
	if r.Lone != 0 {
		return []Site{{Site: jobs.Site{ID: r.Lone}, IsSelected: true}}, nil
	}
	isSelected := r.Selection.Filter()
	query := `SELECT blog_id, CONCAT(domain, path), ` + isSuspended + ` FROM ` + sqltext.QuoteName(r.NetworkPrefix+"blogs") + ` ORDER BY blog_id`
	err = r.DB.Each(ctx, query, nil, func(rows *sql.Rows) error {
		var site Site
		err := rows.Scan(&site.ID, &site.URL, &site.IsSuspended)
		site.IsSelected = isSelected(site.Site)
		all = append(all, site)
		return err
	})
	return all, err
}

// Served leaves out the sites that are not.
func Served(all []Site) (served []Site) {
	for _, site := range all {
		if site.IsServed() {
			served = append(served, site)
		}
	}
	return served
}
