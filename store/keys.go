package store

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety"
)

// keysTable has the job that last took each unique key. That job holds the key for as long as its own row is
// unfinished, so whoever ends or deletes it frees the key, and need not know of this table.
const keysTable = `{keys} (hash VARBINARY(64) NOT NULL, job_id BIGINT UNSIGNED NOT NULL, PRIMARY KEY (hash))`

const (
	isUnfinished = `j.status IN ('pending', 'processing')`
	// holderOfKey joins a key k to the job j that holds it.
	holderOfKey = `{jobs} j FORCE INDEX (PRIMARY) ON j.id = k.job_id AND CAST(j.payload_hash AS BINARY) = k.hash AND ` + isUnfinished
)

// PrepareKeys creates the table of unique keys if it is missing. That raises no version, so that an older pool can still start.
func PrepareKeys(ctx context.Context, db *client.DB) error {
	return createIfMissing(ctx, db, "{keys}", keysTable)
}

// Key is a unique key that a transaction has locked.
type Key struct {
	hash string
	// Holder is the unfinished job that has it, or zero.
	Holder uint64
}

// LockKeys returns the key of each of the jobs that has one. Jobs with the same key share a Key.
// It must come before any lock on the jobs, as it does in a dispatch.
func LockKeys(ctx context.Context, tx client.Tx, ids []uint64) (map[uint64]*Key, error) {
	byJob, byHash := map[uint64]*Key{}, map[string]*Key{}
	err := tx.Each(ctx, `SELECT j.id, j.payload_hash FROM {jobs} j FORCE INDEX (PRIMARY) WHERE j.id IN (`+sqltext.IDList(ids)+`) AND `+queuety.IsUnique,
		nil, func(rows *sql.Rows) error {
			var id uint64
			var hash string
			err := rows.Scan(&id, &hash)
			if byHash[hash] == nil {
				byHash[hash] = &Key{hash: hash}
			}
			byJob[id] = byHash[hash]
			return err
		})
	if err != nil || len(byHash) == 0 {
		return byJob, err
	}
	hashes := sqltext.Args(slices.Sorted(maps.Keys(byHash)))
	if _, err := tx.Exec(ctx, `INSERT INTO {keys} (hash, job_id) VALUES `+strings.Repeat(",(?, 0)", len(hashes))[1:]+
		` ON DUPLICATE KEY UPDATE job_id = job_id`, hashes...); err != nil {
		return nil, fmt.Errorf("lock the jobs' unique keys: %w", err)
	}
	return byJob, tx.Each(ctx, `SELECT k.hash, j.id FROM {keys} k FORCE INDEX (PRIMARY) STRAIGHT_JOIN `+holderOfKey+` WHERE k.hash IN (`+sqltext.Placeholders(len(hashes))+`) FOR UPDATE`,
		hashes, func(rows *sql.Rows) error {
			var held Key
			if err := rows.Scan(&held.hash, &held.Holder); err != nil {
				return err
			}
			*byHash[held.hash] = held
			return nil
		})
}

// Save gives the key to its Holder, which the transaction makes pending.
func (k *Key) Save(ctx context.Context, tx client.Tx) error {
	_, err := tx.Exec(ctx, `UPDATE {keys} SET job_id = ? WHERE hash = ?`, k.Holder, k.hash)
	return err
}

const (
	// MariaDB makes a join of a list of 1,000, and then locks rows that are not in it.
	keysPerCommit = 500
	selectFree    = `SELECT k.hash FROM {keys} k LEFT JOIN ` + holderOfKey + ` WHERE j.id IS NULL AND `
)

// PruneKeys forgets the keys that are free. It waits for no transaction that dispatches.
func (s *Store) PruneKeys(ctx context.Context) error {
	for after := any(""); ; {
		free, err := readHashes(ctx, s.DB.Queries, selectFree+`k.hash > ? ORDER BY k.hash LIMIT ?`, after, keysPerCommit)
		if dberr.MissingTable(err) {
			return nil
		}
		if err == nil && len(free) > 0 {
			err = s.DB.Transact(ctx, func(tx client.Tx) error { return forgetIfFree(ctx, tx, free) })
		}
		if err != nil || len(free) < keysPerCommit {
			return err
		}
		after = free[len(free)-1]
	}
}

func forgetIfFree(ctx context.Context, tx client.Tx, hashes []any) (err error) {
	// The second look comes after the lock, and so sees a job that has taken a key since the first.
	for _, narrow := range []string{`SELECT hash FROM {keys} FORCE INDEX (PRIMARY) WHERE hash IN (%s) FOR UPDATE SKIP LOCKED`, selectFree + `k.hash IN (%s)`} {
		hashes, err = readHashes(ctx, tx.Queries, fmt.Sprintf(narrow, sqltext.Placeholders(len(hashes))), hashes...)
		if err != nil || len(hashes) == 0 {
			return err
		}
	}
	// Through a join, since a plain DELETE may choose to scan a small table, and wait for its other rows.
	_, err = tx.Exec(ctx, `DELETE k FROM {keys} k FORCE INDEX (PRIMARY) WHERE k.hash IN (`+sqltext.Placeholders(len(hashes))+`)`, hashes...)
	return err
}

func readHashes(ctx context.Context, on client.Queries, query string, args ...any) (hashes []any, err error) {
	err = on.Each(ctx, query, args, func(rows *sql.Rows) error {
		var hash string
		err := rows.Scan(&hash)
		hashes = append(hashes, hash)
		return err
	})
	return hashes, err
}
