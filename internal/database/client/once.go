package client

import (
	"context"
	"database/sql"
)

// This file is a Conn's statements that are sent as text, since they will not come again in that form.

func (c *Conn) asText() Queries { return Queries{on: c.conn, names: c.names} }

// ExecOnce runs a statement and returns how many rows it matched.
func (c *Conn) ExecOnce(query string, args ...any) (matched int64, err error) {
	return c.asText().Exec(context.Background(), query, args...)
}

// EachOnce calls scan for each row of a query.
func (c *Conn) EachOnce(query string, args []any, scan func(*sql.Rows) error) error {
	return c.asText().Each(context.Background(), query, args, scan)
}

// IDsOnce returns a query's only column.
func (c *Conn) IDsOnce(query string, args ...any) ([]uint64, error) {
	return c.asText().IDs(context.Background(), query, args...)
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
