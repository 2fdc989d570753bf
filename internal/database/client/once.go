package client

import (
	"context"
	"database/sql"
)

// This file is a Conn's statements that are sent as text, since they will not come again in that form.

// ExecOnce runs a statement and returns how many rows it matched.
func (c *Conn) ExecOnce(query string, args ...any) (matched int64, err error) {
	result, err := c.conn.ExecContext(context.Background(), c.names.Replace(query), args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// EachOnce calls scan for each row of a query.
func (c *Conn) EachOnce(query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := c.conn.QueryContext(context.Background(), c.names.Replace(query), args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// IDsOnce returns a query's only column.
func (c *Conn) IDsOnce(query string, args ...any) (ids []uint64, err error) {
	err = c.EachOnce(query, args, func(rows *sql.Rows) error {
		ids = append(ids, 0)
		return rows.Scan(&ids[len(ids)-1])
	})
	return ids, err
}
