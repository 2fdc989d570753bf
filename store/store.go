// Package store adds jobs to the queue, and keeps the pool's claims on them.
//
// Programs use [Dispatch], to add a job inside their own transaction. The stores and sessions are the
// pool's own: they are opened with internal types, so they cannot be used from another module.
package store

import (
	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety"
)

// Store is the pool's own tables, and Queuety's jobs, which they hold claims on.
type Store struct {
	DB     *client.DB
	Source sources.Source
	lease  jobs.Lease
}

// Open prepares a store. It connects on first use.
func Open(location database.Location) (*Store, error) {
	db, err := client.Open(location)
	if err != nil {
		return nil, err
	}
	return &Store{DB: db, Source: queuety.Source{DB: db}, lease: location.Lease}, nil
}

// For is the store of another site of the network, on the same connections. It needs no closing.
func (s *Store) For(tables database.Tables, wordPress database.WordPress) *Store {
	db := s.DB.For(tables, &wordPress)
	return &Store{DB: db, Source: queuety.Source{DB: db}, lease: s.lease}
}

// Close closes the store's connections. Sessions are closed on their own.
func (s *Store) Close() { s.DB.Close() }
