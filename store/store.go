// Package store holds every SQL statement of queuety-pool, spoken as job transitions.
//
// Programs use Dispatch, to add a job inside their own transaction. Store and Session are the
// pool's own: they are opened with internal types, so they cannot be used from another module.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

const dialTimeout = 5 * time.Second

// Store is the queue's tables on one database.
type Store struct {
	db     *sql.DB
	config *mysql.Config
	names  *strings.Replacer
	tables database.Tables
	lease  jobs.Lease
}

// Open prepares a store. It connects on first use.
func Open(database database.Location) (*Store, error) {
	config, err := driverConfig(database)
	if err != nil {
		return nil, err
	}
	config.ClientFoundRows, config.RejectReadOnly, config.InterpolateParams = true, true, true
	config.ParseTime, config.MultiStatements = false, false
	config.Logger = &mysql.NopLogger{}
	if config.Timeout == 0 {
		config.Timeout = dialTimeout
	}
	if err := config.Apply(mysql.Charset("utf8mb4", "utf8mb4_unicode_ci")); err != nil {
		return nil, fmt.Errorf("set the character set: %w", err)
	}
	s := &Store{config: config, tables: database.Tables, names: tableNames(database.Tables), lease: database.Lease}
	if s.db, err = openDB(config, ""); err != nil {
		return nil, err
	}
	s.db.SetMaxOpenConns(Connections)
	s.db.SetMaxIdleConns(Connections - 1)
	return s, nil
}

// Close closes the store's connections. Sessions are closed on their own.
func (s *Store) Close() { _ = s.db.Close() }

func tableNames(t database.Tables) *strings.Replacer {
	return strings.NewReplacer(
		"{jobs}", quoteName(t.Jobs), "{logs}", quoteName(t.Logs), "{queue_states}", quoteName(t.QueueStates),
		"{workflows}", quoteName(t.Workflows), "{webhooks}", quoteName(t.Webhooks), "{batches}", quoteName(t.Batches),
		"{schedules}", quoteName(t.Schedules), "{state_machines}", quoteName(t.StateMachines),
		"{claims}", quoteName(t.PoolPrefix+"claims"), "{limits}", quoteName(t.PoolPrefix+"limits"),
		"{machines}", quoteName(t.PoolPrefix+"machines"), "{schema}", quoteName(t.PoolPrefix+"schema"),
	)
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// sessionConnector puts every connection in UTC, and in the loosest isolation that the server can log.
type sessionConnector struct {
	driver.Connector
	settings string
	// parameters is those of the DSN that the driver does not know, and passes on.
	parameters []string
}

func openDB(config *mysql.Config, settings string) (*sql.DB, error) {
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, fmt.Errorf("configure the driver: %w", err)
	}
	return sql.OpenDB(sessionConnector{connector, settings, slices.Sorted(maps.Keys(config.Params))}), nil
}

const statementBinlog = "(@@log_bin AND @@binlog_format = 'STATEMENT')"

func (c sessionConnector) Connect(ctx context.Context) (driver.Conn, error) {
	// The driver's own timeout covers the dial, and not a server that accepts and stays silent.
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	conn, err := c.Connector.Connect(ctx)
	if err != nil && len(c.parameters) > 0 && dberr.BadSetting(err) {
		return nil, fmt.Errorf("set the DSN's parameters %s as variables of the server: %w", strings.Join(c.parameters, ", "), err)
	}
	if err != nil {
		return nil, err
	}
	if err := c.configure(ctx, conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c sessionConnector) configure(ctx context.Context, conn driver.Conn) error {
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx, "SELECT 1 FROM DUAL WHERE "+statementBinlog, nil)
	if err != nil {
		return err
	}
	isolation := "READ COMMITTED" // takes no gap locks, so it cannot deadlock with producers
	if rows.Next(make([]driver.Value, 1)) == nil {
		isolation = "REPEATABLE READ"
	}
	if err := rows.Close(); err != nil {
		return err
	}
	for _, statement := range []string{
		"SET SESSION TRANSACTION ISOLATION LEVEL " + isolation,
		// The last of several assignments to autocommit wins.
		"SET time_zone = '+00:00', sql_mode = 'STRICT_TRANS_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1" + c.settings,
	} {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			return err
		}
	}
	return nil
}

// querier is a pool of connections, one connection or a transaction.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// exec runs a statement and returns how many rows it matched.
func (s *Store) exec(ctx context.Context, on querier, query string, args ...any) (int64, error) {
	result, err := on.ExecContext(ctx, s.names.Replace(query), args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// each runs a query and calls scan on every row.
func (s *Store) each(ctx context.Context, on querier, query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := on.QueryContext(ctx, s.names.Replace(query), args...)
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

// one scans the only row of a query, and reports whether there was one.
func (s *Store) one(ctx context.Context, on querier, query string, args []any, into ...any) (found bool, err error) {
	err = s.each(ctx, on, query, args, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(into...)
	})
	return found, err
}

func (s *Store) ids(ctx context.Context, on querier, query string, args ...any) (ids []uint64, err error) {
	err = s.each(ctx, on, query, args, func(rows *sql.Rows) error {
		ids = append(ids, 0)
		return rows.Scan(&ids[len(ids)-1])
	})
	return ids, err
}

func (s *Store) transact(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}

func placeholders(n int) string { return strings.TrimSuffix(strings.Repeat("?,", n), ",") }

func idList(ids []uint64) string {
	var list []byte
	for _, id := range ids {
		list = append(strconv.AppendUint(list, id, 10), ',')
	}
	return strings.TrimSuffix(string(list), ",")
}

func anys[T any](values []T) []any {
	args := make([]any, len(values))
	for i, value := range values {
		args[i] = value
	}
	return args
}

// inQueues is a condition on j.queue; no queues means all of them.
func inQueues(queues []string) (string, []any) {
	if len(queues) == 0 {
		return "TRUE", nil
	}
	return "j.queue IN (" + placeholders(len(queues)) + ")", anys(queues)
}

func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}
