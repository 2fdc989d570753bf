package roster

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// findTables fills each site's Tables and Sources.
func (r *Roster) findTables(ctx context.Context, all []Site) error {
	kinds := []string{Options, Machines, Claims, Leases, Schedules}
	for _, name := range r.Sources {
		kinds = append(kinds, r.Kinds[name]...)
	}
	// A table's name is its site's prefix, and an ending that is the same for all sites.
	endings := database.NamesByKind(r.Tables, &database.WordPress{})
	exists, err := r.listTables(ctx, kinds, endings)
	if err != nil {
		return err
	}
	for i := range all {
		site := &all[i]
		prefix := r.prefixOf(site.ID)
		site.Tables = slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool { return !exists[strings.ToLower(prefix+endings[kind])] })
		site.Sources = slices.DeleteFunc(slices.Clone(r.Sources), func(name jobs.Source) bool { return !site.Has(r.Kinds[name][0]) })
	}
	return nil
}

// listTables asks for names alone, which the server has without opening any table. It returns them in lower case, as some servers do.
func (r *Roster) listTables(ctx context.Context, kinds []string, endings map[string]string) (map[string]bool, error) {
	var patterns []any
	for _, kind := range kinds {
		patterns = append(patterns, "%"+endings[kind])
	}
	exists := map[string]bool{}
	query := `SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND (FALSE` + strings.Repeat(` OR table_name LIKE ?`, len(patterns)) + `)`
	err := r.DB.Each(ctx, query, patterns, func(rows *sql.Rows) error {
		var name string
		err := rows.Scan(&name)
		exists[strings.ToLower(name)] = true
		return err
	})
	return exists, err
}
