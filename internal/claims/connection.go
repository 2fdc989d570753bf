// Package claims is what the claims of all sources have in common: a holder's connection, and the orphan that a dead holder leaves.
package claims

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Connection is a holder's own, with the key that its claim is stored under. A source's session embeds it.
type Connection struct {
	// Mutex keeps a renewal out of another goroutine's transaction. It guards Conn, Blog and the session's own fields.
	sync.Mutex
	Conn *client.Conn
	// Blog is the site's id, or zero without WordPress.
	Blog uint64

	owner uint64
	lease jobs.Lease
	table string
}

// Connect prepares one, which connects on first use. table has the claims, and is named as in a statement.
func Connect(db *client.DB, table string, owner uint64) (*Connection, error) {
	conn, err := db.Conn(db.Lease)
	if err != nil {
		return nil, err
	}
	c := &Connection{Conn: conn, owner: owner, lease: db.Lease, table: table}
	if db.WordPress != nil {
		c.Blog = db.WordPress.Blog
	}
	return c, nil
}

// Close closes the connection. A claim that is still held is left to expire.
func (c *Connection) Close() {
	c.Lock()
	defer c.Unlock()
	c.Conn.Close()
}

// Rest connects if need be, and lets the connection stay idle until the next transaction.
func (c *Connection) Rest() error {
	c.Lock()
	defer c.Unlock()
	return c.Conn.Rest()
}

// MoveTo has the session work on another site of the network. It must hold no claim.
func (c *Connection) MoveTo(tables database.Tables, wordPress database.WordPress) {
	c.Lock()
	defer c.Unlock()
	c.Conn.MoveTo(tables, &wordPress)
	c.Blog = wordPress.Blog
}

// Owner is the key of the session's claim.
func (c *Connection) Owner() uint64 { return c.owner }

// MetOutageSince reports whether the database has been away or read-only since then, as far as this session has seen.
func (c *Connection) MetOutageSince(then time.Time) bool {
	c.Lock()
	defer c.Unlock()
	return c.Conn.MetOutageSince(then)
}

// Transact runs work under the mutex. work must commit or roll back, unless it fails.
func (c *Connection) Transact(work func() error) error {
	c.Lock()
	defer c.Unlock()
	return c.Conn.Transact(work)
}

// LeaseEnd is when a claim that is written now expires.
const LeaseEnd = "NOW(3) + INTERVAL ? MICROSECOND"

// Expiry is the argument of LeaseEnd.
func (c *Connection) Expiry() int64 { return c.lease.Expiry().Microseconds() }

// SetHandedOver lets any pool take a claim at once, if its argument is true. Otherwise the claim waits for its expiry.
const SetHandedOver = `handed_over = ?, expires_at = IF(handed_over, NOW(3), expires_at)`

// LockName is the start of the named locks that PHP's two connections hold while they work for the session's
// owner. By those, any pool finds them, and no id is stored that a restart could give to another.
func (c *Connection) LockName() string {
	c.Lock()
	defer c.Unlock()
	return c.lockNameOf(c.owner)
}

// SiteLockName is the start of the named locks that are the site's, and no owner's. The caller holds the mutex.
func (c *Connection) SiteLockName() string { return c.lockNameOf(c.Blog) }

// lockNameOf includes where the claim is stored. A lock's name holds for the whole server, and a copy of the
// tables has the same claims, whose owners its pool takes for dead. With its ending the name has at most 57 of the 64 characters allowed.
func (c *Connection) lockNameOf(owner uint64) string {
	place := sha256.Sum256([]byte(c.Conn.FullName(c.table)))
	return fmt.Sprintf("queuety-pool %x %d", place[:8], owner)
}

// KillConnectionsOf kills the connections that work for an owner, and reports whether there were any.
// They may take a moment to go.
func (c *Connection) KillConnectionsOf(owner uint64) (found bool, err error) {
	c.Lock()
	lockName := c.lockNameOf(owner)
	c.Unlock()
	return c.KillHoldersOf(lockName)
}

// KillHoldersOf is KillConnectionsOf by a LockName, which may be another session'c.
func (c *Connection) KillHoldersOf(lockName string) (found bool, err error) {
	return c.killAlone(wholeConnection, lockName)
}

// KillOwnQueries ends the statements that run on the connections which work for the session's owner. The connections stay.
func (c *Connection) KillOwnQueries() error {
	_, err := c.killAlone(onlyQuery, c.LockName())
	return err
}

// killScope is what comes between KILL and the id.
type killScope string

const (
	wholeConnection killScope = ""
	onlyQuery       killScope = "QUERY "
)

// killAlone is kill in a transaction of its own.
func (c *Connection) killAlone(scope killScope, lockName string) (found bool, err error) {
	err = c.Transact(func() (err error) {
		found, err = c.kill(scope, lockName)
		if err != nil {
			return err
		}
		return c.Conn.Rollback()
	})
	return found, err
}

// KillWithinTransact is KillConnectionsOf as a part of the work of Transact.
func (c *Connection) KillWithinTransact(owner uint64) (found bool, err error) {
	return c.kill(wholeConnection, c.lockNameOf(owner))
}

func (c *Connection) kill(scope killScope, lockName string) (found bool, err error) {
	var plugin, wpdb sql.NullInt64
	if _, err := c.Conn.One(`SELECT IS_USED_LOCK(?), IS_USED_LOCK(?)`, []any{lockName + " plugin", lockName + " wpdb"}, &plugin, &wpdb); err != nil {
		return false, err
	}
	for _, connection := range []sql.NullInt64{plugin, wpdb} {
		if !connection.Valid {
			continue
		}
		found = true
		err := c.Conn.ExecText(fmt.Sprintf("KILL %s%d", scope, connection.Int64))
		if err != nil && !dberr.UnknownConnection(err) {
			return true, err
		}
	}
	return found, nil
}
