// Package operator is what a person can ask of a queue and do to it, as typed queries and actions.
// The command line and the web page are both views of it, and have no SQL of their own.
package operator

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/store"
)

// Operator works on one database. Where a method takes queues, none means all of them.
type Operator struct {
	store   *store.Store
	db      *client.DB
	budgets jobs.Budgets
}

// New makes an operator. The budgets decide which jobs count as over budget.
func New(s *store.Store, budgets jobs.Budgets) *Operator {
	return &Operator{store: s, db: s.DB, budgets: budgets}
}

func unknownJob(id uint64) error { return fmt.Errorf("job %d does not exist", id) }

// collect runs a query, and scans each row into the fields of a new T. The list is never nil, so that JSON shows none as [].
func collect[T any](ctx context.Context, db *client.DB, query string, args []any, fields func(*T) []any) ([]T, error) {
	list := []T{}
	err := db.Each(ctx, query, args, func(rows *sql.Rows) error {
		var row T
		err := rows.Scan(fields(&row)...)
		list = append(list, row)
		return err
	})
	return list, err
}
