package discovery

import (
	"context"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/claims"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/schema"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// This file says which of the pool's own tables a target needs, and has them made or migrated.

// HasOwnQueue reports whether the target has one table of jobs. In a network each site has its own.
func (t *Target) HasOwnQueue() bool {
	return t.Network == nil && slices.ContainsFunc(t.Sources, sources.HasQueues)
}

// PoolTables lists them. A site's come first, since older pools go by their version alone.
func (t *Target) PoolTables() []schema.Tables {
	all := []schema.Tables{{Set: schema.Fleet, DB: t.DB}}
	if t.HasOwnQueue() {
		all[0] = schema.Tables{Set: schema.Jobs, DB: t.DB}
	}
	if t.WordPressDB == nil {
		return all
	}
	if pluginIsApart := t.WordPressDB != t.DB; pluginIsApart {
		// A pool that has only actions and events reports there.
		all = append(all, schema.Tables{Set: schema.Fleet, DB: t.WordPressDB})
	}
	return append(all, schema.Tables{Set: schema.Hooks, DB: t.WordPressDB})
}

// Prepare checks that the database can serve the sources, and makes those of the pool's tables that are missing.
// It returns schema.ErrOutdated for those of an earlier release, once it has done all else.
func (t *Target) Prepare(ctx context.Context) error {
	if err := t.check(ctx); err != nil {
		return err
	}
	needed := t.PoolTables()
	if db := t.WordPressDB; db != nil && db.WordPress.Prefix != db.WordPress.NetworkPrefix {
		// Only a pool writes to these, and a command must not leave them behind on each site of a network.
		needed = slices.DeleteFunc(needed, func(tables schema.Tables) bool { return tables.Set == schema.Fleet })
	}
	err := schema.Open(ctx, needed...)
	t.IsHosted = err == nil && t.WordPressDB != nil && operator.HasHost(ctx, t.DB)
	return err
}

// PrepareForPool is Prepare, but migrates the tables of an earlier release. MigrateSites does that for a network's sites.
func (t *Target) PrepareForPool(ctx context.Context) error {
	if err := t.check(ctx); err != nil {
		return err
	}
	return schema.Migrate(ctx, t.PoolTables()...)
}

func (t *Target) check(ctx context.Context) error {
	if db := t.WordPressDB; db != nil {
		if err := claims.CheckServer(ctx, db); err != nil {
			return err
		}
		if err := claims.CheckTable(ctx, db, db.WordPress.Options(), "check --db-prefix and the DSN"); err != nil {
			return err
		}
	}
	if t.Network != nil {
		return t.ListSites(ctx)
	}
	return t.CheckSourcesTables(ctx)
}

// CheckSourcesTables looks for the sources' own tables, and changes nothing.
func (t *Target) CheckSourcesTables(ctx context.Context) error {
	return t.forTableOwners(ctx, source.TableOwner.CheckTables)
}

// CreateSourcesTables makes those that are missing.
func (t *Target) CreateSourcesTables(ctx context.Context) error {
	return t.forTableOwners(ctx, source.TableOwner.CreateTables)
}

func (t *Target) forTableOwners(ctx context.Context, do func(source.TableOwner, context.Context, *client.DB) error) error {
	if t.Network != nil {
		return nil // each site has its own
	}
	for _, owner := range sources.Each[source.TableOwner](t.Sources) {
		if err := do(owner, ctx, t.DB); err != nil {
			return err
		}
	}
	return nil
}

// PoolTablesOf is those of a network's site, if a pool has made any there and the settings select it.
func (t *Target) PoolTablesOf(site roster.Site) (tables schema.Tables, hasAny bool) {
	if !site.IsSelected || !site.Has(roster.Machines) {
		return tables, false
	}
	return schema.Tables{Set: schema.Fleet, DB: t.DatabasesOf(site.ID).DB}, true
}

// siteTimeout bounds the migration of one site.
const siteTimeout = 30 * time.Second

// MigrateSites migrates those of the sites where a pool has made tables, one by one and without booting them.
// It returns those that are left, having told failed why. The sites that the settings leave out keep their version.
func (t *Target) MigrateSites(ctx context.Context, all []roster.Site, failed func(roster.Site, error)) (left []roster.Site) {
	for _, site := range all {
		tables, hasAny := t.PoolTablesOf(site)
		if !hasAny || ctx.Err() != nil {
			continue
		}
		timed, cancel := context.WithTimeout(ctx, siteTimeout)
		err := schema.Migrate(timed, tables)
		cancel()
		if err != nil && ctx.Err() == nil {
			failed(site, err)
			left = append(left, site)
		}
	}
	return left
}
