package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/blocking"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Session is one worker's own connection and the one claim that it may hold.
// Each method is one transaction. After an error the same call may be made again, safely.
type Session struct {
	store *Store
	db    *sql.DB
	owner uint64

	mu         sync.Mutex
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	resting    bool
	// snapshots says that plain reads may be stale within a transaction, so counts must lock.
	snapshots bool
	// entangled says that the last job had a dependency or a workflow.
	entangled bool
	held      *claim
	doubt     *doubt
	// failedAt is when a transaction last met an outage.
	failedAt time.Time
}

type claim struct {
	job     *jobs.Job
	token   uint64
	context string
	written jobs.Outcome // what Record has moved the row to
	noted   bool         // the job may have notes, which go when it is settled
}

// status is what the row must show for the claim's next write to apply.
func (c *claim) status() string {
	if c.written == jobs.Completed {
		return "completed" // the plugin completes some steps first, and may still fail them
	}
	return "processing"
}

// doubt is a commit whose reply was lost, and what holds if it happened.
type doubt struct {
	next     *claim
	recorded bool // the commit was Record's, so it settled nothing
	progress Committed
}

// Session opens a session whose claim is stored under owner. It connects on first use.
func (s *Store) Session(owner uint64) (*Session, error) {
	patience := s.lease.Patience()
	config := s.config.Clone()
	config.Timeout, config.ReadTimeout, config.WriteTimeout = min(config.Timeout, patience), 0, 0
	config.RejectReadOnly = false // it would hide the cause, and transact connects again anyway
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return blocking.Conn(conn, patience)
	}
	// wait_timeout has the server drop a worker that froze or was cut off with rows locked.
	db, err := openDB(config, fmt.Sprintf(", autocommit = 0, wait_timeout = %d, innodb_lock_wait_timeout = %[2]d, lock_wait_timeout = %[2]d",
		patience/time.Second, s.lease.LockWait()/time.Second))
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(0)
	return &Session{store: s, db: db, owner: owner}, nil
}

func randomID() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:])
	return binary.LittleEndian.Uint64(b[:])>>1 | 1
}

// Close closes the connection. A claim that is still held is left to expire.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disconnect()
	_ = s.db.Close()
}

// Rest connects if need be, and lets the connection stay idle until the next transaction.
func (s *Session) Rest() error {
	return s.transact(func() error {
		_, err := s.execText("SET wait_timeout = @@global.wait_timeout")
		s.resting = true
		return err
	})
}

// Owner is the key of the session's claim.
func (s *Session) Owner() uint64 { return s.owner }

// MetOutageSince reports whether the database has been away or read-only since then, as far as this session has seen.
func (s *Session) MetOutageSince(then time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failedAt.After(then)
}

// InDoubt reports whether a commit went unanswered, so that Advance must be called again.
func (s *Session) InDoubt() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.doubt != nil
}

// transact runs work on a live connection, and leaves no transaction open if it fails.
func (s *Session) transact(work func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tries := 1; ; tries++ {
		err := s.connect()
		if err == nil {
			err = work()
		}
		if err == nil {
			return nil
		}
		connectionIsWell := errors.Is(err, dberr.ErrClaimLost) || dberr.Conflict(err) || dberr.Locked(err)
		if !connectionIsWell && !dberr.Permanent(err) {
			s.failedAt = time.Now()
		}
		// After any other error a new connection may do better: it reaches a new primary, and has new privileges.
		if !connectionIsWell || s.conn == nil || s.rollback() != nil {
			s.disconnect()
		}
		if dberr.StaleSnapshot(err) && s.conn != nil {
			// Claims rest on locks and not on snapshots, and under a busy limit every repeat would lose again.
			_, _ = s.execText("SET innodb_snapshot_isolation = OFF")
		}
		if !dberr.Conflict(err) || tries == conflictTries {
			return err
		}
	}
}

// conflictTries bounds the immediate repeats of a transaction that loses to others.
const conflictTries = 10

// underClaim runs work and commits it, if the held claim still stands. That also renews the claim.
func (s *Session) underClaim(work func() error) error {
	return s.transact(func() error {
		if s.held == nil {
			return dberr.ErrClaimLost
		}
		if err := s.extend(s.held, ""); err != nil {
			return err
		}
		if err := work(); err != nil {
			return err
		}
		return s.commit()
	})
}

func (s *Session) connect() (err error) {
	if s.conn != nil && s.resting {
		if _, err := s.execText(fmt.Sprintf("SET wait_timeout = %d", s.store.lease.Patience()/time.Second)); err != nil {
			s.disconnect()
		}
	}
	s.resting = false
	if s.conn != nil {
		return nil
	}
	if s.conn, err = s.db.Conn(context.Background()); err != nil {
		return err
	}
	s.statements = map[string]*sql.Stmt{}
	_, err = s.one("SELECT "+statementBinlog, nil, &s.snapshots)
	return err
}

func (s *Session) disconnect() {
	if s.conn != nil {
		_ = s.conn.Close()
		s.conn = nil
	}
}

// Statements take no context: the connection's timeouts bound them, at less cost per job.

func (s *Session) prepared(query string) (stmt *sql.Stmt, err error) {
	if stmt = s.statements[query]; stmt == nil {
		if stmt, err = s.conn.PrepareContext(context.Background(), s.store.names.Replace(query)); err == nil {
			s.statements[query] = stmt
		}
	}
	return stmt, err
}

func (s *Session) exec(query string, args ...any) (matched int64, err error) {
	stmt, err := s.prepared(query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.ExecContext(context.Background(), args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s *Session) one(query string, args []any, into ...any) (found bool, err error) {
	stmt, err := s.prepared(query)
	if err != nil {
		return false, err
	}
	if err = stmt.QueryRowContext(context.Background(), args...).Scan(into...); errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// texts returns a query's only column.
func (s *Session) texts(query string, args ...any) (column []string, err error) {
	stmt, err := s.prepared(query)
	if err != nil {
		return nil, err
	}
	rows, err := stmt.QueryContext(context.Background(), args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		column = append(column, text)
	}
	return column, rows.Err()
}

func (s *Session) execText(query string) (sql.Result, error) {
	return s.conn.ExecContext(context.Background(), query)
}

func (s *Session) commit() error {
	_, err := s.execText("COMMIT")
	return err
}

func (s *Session) rollback() error {
	_, err := s.execText("ROLLBACK")
	return err
}
