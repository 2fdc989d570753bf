// Package hookclaims keeps the pool's claims on a site's actions and events, and their history.
// They are apart from those on Queuety's jobs, which may be in another database.
package hookclaims

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/claims"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
)

// Store is those tables. Its DB must have WordPress.
type Store struct{ DB *client.DB }

// In returns those of a database.
func In(db *client.DB) Store { return Store{db} }

// PausesTable is the name of that of Pauses.
const PausesTable = "{hook_pauses}"

// Pauses is those of a source on the site.
func (s Store) Pauses(source jobs.Source) pauses.Table {
	return pauses.Table{DB: s.DB, Name: PausesTable, Blog: s.DB.WordPress.Blog, Source: source}
}

// NoLine is the line of a slow job, which has left its place. No rule can name it, as those are in lower case.
const NoLine = "NONE"

// lineOfPlace is the line in which a claim has a place.
const lineOfPlace = `IF(slow = 0, line, '` + NoLine + `')`

// Claim is the claim on one hook job.
type Claim struct {
	claims.Orphan
	Source     jobs.Source
	Line, Hook string
	// Pool is the key of the pool whose child holds it, or zero.
	Pool uint64
}

// AnyClaim is an expression that is not NULL if the site has any. Its argument is the site's id.
const AnyClaim = `(SELECT 1 FROM {hook_claims} WHERE blog = ? LIMIT 1)`

// Claims lists the site's. It takes no locks.
func (s Store) Claims(ctx context.Context) (listed []Claim, err error) {
	err = s.DB.Each(ctx, `SELECT source, `+lineOfPlace+`, hook, pool, owner, job_id, expires_at, TIMESTAMPDIFF(MICROSECOND, NOW(3), expires_at), handed_over
		FROM {hook_claims} WHERE blog = ? ORDER BY source, line, place`, []any{s.DB.WordPress.Blog}, func(rows *sql.Rows) error {
		var c Claim
		var leftUS int64
		err := rows.Scan(&c.Source, &c.Line, &c.Hook, &c.Pool, &c.Owner, &c.JobID, &c.Expiry, &leftUS, &c.HandedOver)
		c.Left = time.Duration(leftUS) * time.Microsecond
		listed = append(listed, c)
		return err
	})
	return listed, err
}

// ClaimedSites lists the sites of the network that have any. It takes no locks.
func (s Store) ClaimedSites(ctx context.Context) ([]uint64, error) {
	return s.DB.IDs(ctx, `SELECT DISTINCT blog FROM {hook_claims}`)
}

// ForgetDeletedSite deletes the expired claims of a site that the network no longer lists. Nothing can settle those.
func (s Store) ForgetDeletedSite(ctx context.Context, blog uint64) error {
	_, err := s.DB.Exec(ctx, `DELETE FROM {hook_claims} WHERE blog = ? AND expires_at < NOW() AND (SELECT 1 FROM {blogs} WHERE blog_id = ?) IS NULL`, blog, blog)
	return err
}

// Renewable is that of source.Ledger.
func (s Store) Renewable(ctx context.Context, owners []uint64) (free []uint64, err error) {
	err = s.DB.Transact(ctx, func(tx client.Tx) error {
		free, err = tx.IDs(ctx, `SELECT owner FROM {hook_claims} WHERE owner IN (`+sqltext.IDList(owners)+`) FOR UPDATE SKIP LOCKED`)
		if len(free) > 0 {
			_, err = tx.Exec(ctx, `UPDATE {hook_claims} SET looks = looks + 1 WHERE owner IN (`+sqltext.IDList(free)+`)`)
		}
		return err
	})
	return free, err
}

// WithoutTransactions lists those of the tables of hook jobs that are not InnoDB.
func (s Store) WithoutTransactions(ctx context.Context) ([]string, error) {
	names := s.DB.WordPress.ByKind()
	return claims.WithoutTransactions(ctx, s.DB, names["options"], names["actions"], names["hook_claims"])
}

// Rehearse tries what a child does for every hook job, and any further statements, and changes nothing.
func (s *Session) Rehearse(more ...string) error {
	return s.Transact(func() error {
		for _, statement := range append([]string{
			`INSERT INTO {hook_claims} (blog, source, line, place, owner, pool, expires_at) SELECT 0, '', '', 0, 0, 0, NOW() FROM DUAL WHERE FALSE`,
			`UPDATE {hook_claims} SET expires_at = NOW(3) WHERE owner = 0`,
			`DELETE FROM {hook_claims} WHERE owner = 0`,
		}, more...) {
			if _, err := s.Conn.Exec(statement); err != nil {
				return fmt.Errorf("claim an action or an event: %w", err)
			}
		}
		return s.Conn.Rollback()
	})
}

// RehearseAll is Rehearse where the table may be yet to be made. It then tries nothing.
func (s *Session) RehearseAll(more ...string) error {
	err := s.Rehearse(more...)
	if dberr.MissingTable(err) {
		return nil
	}
	return err
}
