package schema

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
)

// Tables is a set in one database, under one site's names.
type Tables struct {
	*Set
	DB *client.DB
}

// ErrOutdated is what Open says of tables that need a migration. Jobs can be dispatched all the same.
var ErrOutdated = fmt.Errorf("the pool's tables are at version %d and this build needs %d; a pool of this build migrates them "+
	"once the older pools have stopped, and so does `queuety-pool migrate` with the pool's --sources and --network", Version-1, Version)

// Open makes the tables that are missing. It migrates none, since there is no way back from that.
func Open(ctx context.Context, all ...Tables) error { return prepare(ctx, all, false) }

// Migrate makes the tables that are missing, and migrates the outdated ones. It changes nothing while an older pool
// uses any of them, and returns an *InUseError. It may be cut off anywhere, and then goes on at its next call.
func Migrate(ctx context.Context, all ...Tables) error { return prepare(ctx, all, true) }

func prepare(ctx context.Context, all []Tables, mayMigrate bool) error {
	var unready []Tables
	for _, t := range all {
		s, err := t.inspect(ctx, t.DB.Queries)
		switch {
		case err != nil:
			return err
		case s.isReady():
			continue
		case s.isOutdated && !mayMigrate:
			return ErrOutdated
		}
		if err := t.obstacle(ctx, s); err != nil {
			return err
		}
		unready = append(unready, t)
	}
	for _, t := range unready {
		if err := t.whileLocked(ctx, func(on client.Queries) error { return t.change(ctx, on, mayMigrate) }); err != nil {
			return withAdvice(fmt.Errorf("prepare the pool's tables on %s: %w", t.DB.Address(), err))
		}
	}
	return nil
}

func (t Tables) change(ctx context.Context, on client.Queries, mayMigrate bool) error {
	s, err := t.inspect(ctx, on)
	if err != nil || s.isReady() {
		return err // another has been quicker
	}
	if !s.isOutdated {
		if err := t.makeMissing(ctx, on, s); err != nil {
			return err
		}
		// An older pool may have begun at the same moment, and have made some of them in its own way.
		s, err = t.inspect(ctx, on)
		if err != nil || s.isReady() {
			return err
		}
	}
	if !mayMigrate {
		return ErrOutdated
	}
	return t.migrate(ctx, on, s)
}

// makeMissing records the version first, so that an older pool never starts on part of the tables.
func (t Tables) makeMissing(ctx context.Context, on client.Queries, s state) error {
	if s.highest != Version {
		if err := t.record(ctx, on, fmt.Sprintf("(%d)", Version)); err != nil {
			return err
		}
	}
	return create(ctx, on, s.missing...)
}

func (t Tables) record(ctx context.Context, on client.Queries, rows string) error {
	if err := create(ctx, on, t.versions); err != nil {
		return err
	}
	_, err := on.Exec(ctx, `INSERT IGNORE INTO `+t.versions.name+` VALUES `+rows)
	return err
}

func create(ctx context.Context, on client.Queries, tables ...table) error {
	for _, t := range tables {
		if err := Create(ctx, on, t.definition()); err != nil {
			return err
		}
	}
	return nil
}

// Create makes tables that are missing and have no version, such as a source's own. A definition is a name and its columns.
func Create(ctx context.Context, on client.Queries, definitions ...string) error {
	for _, definition := range definitions {
		if _, err := on.Exec(ctx, "CREATE TABLE IF NOT EXISTS "+definition+tableOptions); err != nil {
			return err
		}
	}
	return nil
}

// CreateKeys makes the table of unique keys if it is missing. A dispatch needs no other, so this serves at any version.
func CreateKeys(ctx context.Context, db *client.DB) error {
	if exists, err := has(ctx, db.Queries, keys, "1"); exists || err != nil {
		return err
	}
	return withAdvice(create(ctx, db.Queries, keys))
}

// ErrBusy says that another process holds the lock on the schema.
var ErrBusy = errors.New("another process is making or migrating them")

// whileLocked runs work under a named lock, since each change to a table commits by itself. The lock ends with its connection.
func (t Tables) whileLocked(ctx context.Context, work func(client.Queries) error) error {
	return t.DB.Alone(ctx, func(on client.Queries) error {
		// A process that freezes here loses the lock, and a change that has to wait for a dump holds nobody up for long.
		if _, err := on.Exec(ctx, `SET wait_timeout = 20, lock_wait_timeout = 5`); err != nil {
			return err
		}
		place := sha256.Sum256([]byte(t.DB.FullName(t.versions.name)))
		var isOurs sql.NullBool
		_, err := on.One(ctx, `SELECT GET_LOCK(?, 8)`, []any{fmt.Sprintf("queuety-pool schema %x", place[:8])}, &isOurs)
		switch {
		case dberr.Permanent(err): // some clusters have no named locks, and each step is safe to repeat
		case err != nil:
			return err
		case !isOurs.Bool:
			return ErrBusy
		}
		return work(on)
	})
}

// Outlook is what a pool's start would do to some tables.
type Outlook struct {
	IsReady, IsOutdated bool
	// Obstacle is a privilege that it would lack, or an *InUseError.
	Obstacle error
}

// Look changes nothing.
func Look(ctx context.Context, all ...Tables) (Outlook, error) {
	outlook := Outlook{IsReady: true}
	for _, t := range all {
		s, err := t.inspect(ctx, t.DB.Queries)
		if err != nil {
			return Outlook{}, err
		}
		if !s.isReady() {
			outlook = Outlook{IsOutdated: outlook.IsOutdated || s.isOutdated, Obstacle: cmp.Or(outlook.Obstacle, t.obstacle(ctx, s))}
		}
	}
	return outlook, nil
}

// obstacle asks for the privileges first. A pool that lacks one must fail before a rolling update has stopped the older pools for it.
func (t Tables) obstacle(ctx context.Context, s state) error {
	if err := t.checkPrivileges(ctx, s); err != nil {
		return err
	}
	return t.checkUnused(ctx, t.DB.Queries, s)
}

// checkPrivileges has the server check two statements that cannot change anything.
func (t Tables) checkPrivileges(ctx context.Context, s state) error {
	err := t.DB.Parse(ctx, "CREATE TABLE "+append(s.missing, t.versions)[0].definition())
	if err == nil && s.hasOldClaims {
		_, err = t.DB.Exec(ctx, "ALTER TABLE "+t.migration.claims.name+" DROP COLUMN no_such_column")
	}
	if dberr.Denied(err) {
		return withAdvice(fmt.Errorf("prepare the pool's tables: %w", err))
	}
	return nil // any other error shows at the next statement, if it matters
}

func withAdvice(err error) error {
	if dberr.Denied(err) {
		return fmt.Errorf("%w; run `queuety-pool migrate` with the pool's --sources and --network, and an account that may CREATE and ALTER tables", err)
	}
	if dberr.Locked(err) {
		return fmt.Errorf("%w; a dump or an open transaction is using them", err)
	}
	return err
}
