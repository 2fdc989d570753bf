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

// ExecOften is for a long statement that may well come again in that form. It is prepared once it has come twice
// in a row. Only the last such statement is kept, since the server limits their number.
func (c *Conn) ExecOften(query string, args ...any) (matched int64, err error) {
	cameJustBefore := query == c.lastOften
	c.lastOften = query
	if cameJustBefore && query != c.keptOften {
		c.forget(c.keptOften)
		c.keptOften = query
	}
	if query == c.keptOften {
		return c.Exec(query, args...)
	}
	return c.ExecOnce(query, args...)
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
