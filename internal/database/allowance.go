package database

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
)

// Allowance is how many bytes may be read from a server that a stranger has named.
type Allowance struct{ left atomic.Int64 }

// NewAllowance makes one for any number of connections.
func NewAllowance(bytes int64) *Allowance {
	a := &Allowance{}
	a.left.Store(bytes)
	return a
}

// ErrTooMuch is the error of a read past it. The driver puts one of its own in its place, so ask IsSpent.
var ErrTooMuch = errors.New("the database has sent more than is read of a site")

// IsSpent reports whether a read has gone past it.
func (a *Allowance) IsSpent() bool { return a.left.Load() < 0 }

// Dial makes a connection that counts against it.
func (a *Allowance) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return countedConn{conn, a}, nil
}

type countedConn struct {
	net.Conn
	allowance *Allowance
}

func (c countedConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if c.allowance.left.Add(-int64(n)) < 0 {
		return 0, ErrTooMuch
	}
	return n, err
}
