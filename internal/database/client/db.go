// Package client talks to MySQL in two ways: a DB shares a few connections, and a Conn is one that a
// holder of claims has to itself. In a statement, a name such as {jobs} stands for that table.
package client

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

const dialTimeout = 5 * time.Second

// The most connections that a DB opens, besides its Conns: as a rule, and after Economise.
const (
	Connections       = 4
	FewestConnections = 2
)

// DB is one database. Its own statements are each a transaction.
type DB struct {
	Queries
	Tables database.Tables
	// WordPress is nil unless hook jobs are in this database.
	WordPress *database.WordPress
	// Lease is that of the claims in it.
	Lease jobs.Lease

	pool   *sql.DB
	config *mysql.Config
}

// Open prepares a DB. It connects on first use.
func Open(location database.Location) (*DB, error) {
	config, err := driverConfig(location)
	if err != nil {
		return nil, err
	}
	config.ClientFoundRows, config.RejectReadOnly, config.InterpolateParams = true, true, true
	config.ParseTime, config.MultiStatements = false, false
	config.Logger = &mysql.NopLogger{}
	if location.Allowance != nil {
		config.DialFunc = location.Allowance.Dial
	}
	if config.Timeout == 0 {
		config.Timeout = dialTimeout
	}
	if err := config.Apply(mysql.Charset("utf8mb4", "utf8mb4_unicode_ci")); err != nil {
		return nil, fmt.Errorf("set the character set: %w", err)
	}
	db, err := open(config, location)
	if err != nil {
		return nil, err
	}
	db.pool.SetMaxOpenConns(Connections)
	db.pool.SetMaxIdleConns(Connections - 1)
	return db, nil
}

func open(config *mysql.Config, location database.Location) (*DB, error) {
	settings := ""
	if location.IsNetwork {
		settings = ", lock_wait_timeout = 1" // one site's locked table must not hold the connections that all the sites share
	}
	pool, err := openDB(config, settings)
	if err != nil {
		return nil, err
	}
	return (&DB{Lease: location.Lease, pool: pool, config: config}).For(location.Tables, location.WordPress), nil
}

// For is the same connections, with the tables of another site. It needs no closing.
func (db *DB) For(tables database.Tables, wordPress *database.WordPress) *DB {
	return &DB{Queries: Queries{on: db.pool, names: tableNames(tables, wordPress)}, Tables: tables, WordPress: wordPress, Lease: db.Lease, pool: db.pool, config: db.config}
}

func tableNames(tables database.Tables, wordPress *database.WordPress) *strings.Replacer {
	names := database.NamesByKind(tables, wordPress)
	if wordPress != nil {
		names["charset"] = cmp.Or(wordPress.Charset, "binary")
	}
	var pairs []string
	for kind, name := range names {
		pairs = append(pairs, "{"+kind+"}", sqltext.QuoteName(name))
	}
	return strings.NewReplacer(pairs...)
}

// ForLargePayloads is the same database on connections whose driver asks the server how large a
// packet may be, and sends a payload in pieces of that size. The caller closes it.
func (db *DB) ForLargePayloads() (*DB, error) {
	config := db.config.Clone()
	config.MaxAllowedPacket = 0
	return open(config, database.Location{Tables: db.Tables, WordPress: db.WordPress, Lease: db.Lease})
}

// Close closes the shared connections. Each Conn is closed on its own.
func (db *DB) Close() { _ = db.pool.Close() }

// Address is the server's host and port, or its socket.
func (db *DB) Address() string { return db.config.Addr }

// Name is that of the database.
func (db *DB) Name() string { return db.config.DBName }

// FullName tells a table, as statements name it, from every other of the server.
func (db *DB) FullName(table string) string { return db.Name() + "." + db.names.Replace(table) }

// Ping connects.
func (db *DB) Ping(ctx context.Context) error {
	if err := db.pool.PingContext(ctx); err != nil {
		return fmt.Errorf("connect to the database at %s: %w", db.Address(), err)
	}
	return nil
}

// Economise has the DB make do with FewestConnections, so that a slow query may delay the others.
func (db *DB) Economise() { db.pool.SetMaxOpenConns(FewestConnections) }

// Parse has the server check a statement and its privileges, and never runs it.
func (db *DB) Parse(ctx context.Context, statement string) error {
	prepared, err := db.pool.PrepareContext(ctx, db.names.Replace(statement))
	if err != nil {
		return err
	}
	return prepared.Close()
}

// Alone runs work on one connection and then closes that, so that its settings and named locks end with it.
func (db *DB) Alone(ctx context.Context, work func(Queries) error) error {
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer discard(conn)
	return work(Queries{on: conn, names: db.names})
}

// discard closes a connection, which Close would only give back.
func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
