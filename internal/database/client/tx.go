package client

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"
)

// Tx is a transaction on a shared connection.
type Tx struct {
	Queries
	// SQL is the same transaction, for statements that name their own tables.
	SQL *sql.Tx
}

// Transact commits what work has done, unless it fails.
func (db *DB) Transact(ctx context.Context, work func(Tx) error) error {
	return db.transact(ctx, db.pool.BeginTx, work)
}

// TransactBriefly is Transact for rows that other pools need. It waits a second for a lock. If this process
// freezes or is cut off, the server ends the transaction after the lease's NetworkTimeout, and not after hours.
func (db *DB) TransactBriefly(ctx context.Context, work func(Tx) error) error {
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if _, err := conn.ExecContext(ctx, "SET wait_timeout = DEFAULT, innodb_lock_wait_timeout = DEFAULT"); err != nil {
			discard(conn)
		}
		_ = conn.Close()
	}()
	if _, err := conn.ExecContext(ctx, fmt.Sprintf("SET wait_timeout = %d, innodb_lock_wait_timeout = 1", db.Lease.NetworkTimeout()/time.Second)); err != nil {
		return err
	}
	return db.transact(ctx, conn.BeginTx, work)
}

func (db *DB) transact(ctx context.Context, begin func(context.Context, *sql.TxOptions) (*sql.Tx, error), work func(Tx) error) error {
	tx, err := begin(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(Tx{Queries: Queries{on: tx, names: db.names}, SQL: tx}); err != nil {
		_ = tx.Rollback()
		if errors.Is(err, driver.ErrBadConn) { // the driver says the same of both
			return fmt.Errorf("the server is read-only, or has closed the connection: %w", err)
		}
		return err
	}
	return tx.Commit()
}
