package store

import (
	"database/sql"
	"fmt"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety"
)

// This file ends what a killed PHP process leaves in the server: its statements, and its middleware's locks.

// LockName is the start of the named locks that PHP's two connections hold while they work for a claim's
// owner. By those, any pool finds them, and no id is stored that a restart could give to another.
func LockName(owner uint64) string { return fmt.Sprintf("queuety-pool %d", owner) }

// KillConnectionsOf kills the connections that work for an owner, and reports whether there were any.
// They may take a moment to go.
func (s *Session) KillConnectionsOf(owner uint64) (found bool, err error) {
	err = s.transact(func() (err error) {
		found, err = s.killConnectionsOf(owner)
		if err != nil {
			return err
		}
		return s.conn.Rollback()
	})
	return found, err
}

func (s *Session) killConnectionsOf(owner uint64) (found bool, err error) {
	var plugin, wpdb sql.NullInt64
	if _, err := s.conn.One(`SELECT IS_USED_LOCK(?), IS_USED_LOCK(?)`, []any{LockName(owner) + " plugin", LockName(owner) + " wpdb"}, &plugin, &wpdb); err != nil {
		return false, err
	}
	for _, connection := range []sql.NullInt64{plugin, wpdb} {
		if !connection.Valid {
			continue
		}
		found = true
		err := s.conn.ExecText(fmt.Sprint("KILL ", connection.Int64))
		if err != nil && !dberr.UnknownConnection(err) {
			return true, err
		}
	}
	return found, nil
}

const lockNote = "lock "

// NoteLock records that the held job is about to take a lock in the plugin's table, under an owner
// that is its alone. Any pool can then free that lock and no other, without loading the site.
func (s *Session) NoteLock(table, owner string) error {
	return s.underClaim(func() error { return s.setJobNote(lockNote+owner+" "+table, 0) })
}

// FreeLocks deletes the locks that the held job has noted and still has.
func (s *Session) FreeLocks() error {
	return s.underClaim(func() error {
		err := s.freeNotedLocks()
		if dberr.MissingTable(err) {
			return nil // the locks went with it
		}
		return err
	})
}

func (s *Session) freeNotedLocks() error {
	notes, err := s.jobNotes(lockNote)
	if err != nil {
		return err
	}
	for _, note := range notes {
		owner, table, _ := strings.Cut(note, " ")
		if err := queuety.FreeLock(s.conn, table, owner); err != nil {
			return err
		}
	}
	return nil
}

// sortLockNotes reports whether the held job has noted a lock, and the owners of those that other jobs have.
func (s *Session) sortLockNotes() (own bool, others []string, err error) {
	names, err := s.conn.Texts(`SELECT name`+fromNotes+`name LIKE ?`, "job % "+lockNote+"%")
	for _, name := range names {
		_, note, _ := strings.Cut(name, lockNote)
		owner, _, _ := strings.Cut(note, " ")
		if strings.HasPrefix(name, jobNote(s.held.Job.ID, "")) {
			own = true
		} else {
			others = append(others, owner)
		}
	}
	return own, others, err
}
