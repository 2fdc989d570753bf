package store

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

const (
	// smallPayload is the size up to which a payload is sent without first asking what the server takes.
	smallPayload = 64 << 10
	// restOfRow is more than the rest of a job's INSERT can take.
	restOfRow = 8 << 10
)

// preparer is what *sql.DB, *sql.Conn and *sql.Tx can do beyond Execer.
type preparer interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// execWithPayload runs a statement that has a payload of that size among its arguments. It refuses
// one that is too large, for which the server would close the connection and often not say why.
func execWithPayload(ctx context.Context, db Execer, size int, statement string, args ...any) (sql.Result, error) {
	conn, canPrepare := db.(preparer)
	if size <= smallPayload || !canPrepare {
		return db.ExecContext(ctx, statement, args...)
	}
	var limit int
	if err := conn.QueryRowContext(ctx, "SELECT @@max_allowed_packet").Scan(&limit); err != nil {
		return nil, err
	}
	if size > limit {
		return nil, jobs.Invalid(fmt.Errorf("the server's max_allowed_packet is %d", limit))
	}
	// A driver that writes arguments into the statement's text may double them with its escapes.
	fitsEscaped := 2*size+restOfRow <= limit
	if fitsEscaped {
		return db.ExecContext(ctx, statement, args...)
	}
	prepared, err := conn.PrepareContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer func() { _ = prepared.Close() }()
	result, err := prepared.ExecContext(ctx, args...)
	if err != nil && size+restOfRow > limit {
		return nil, fmt.Errorf("with the rest of its row it may be past the server's max_allowed_packet of %d: %w", limit, err)
	}
	return result, err
}
