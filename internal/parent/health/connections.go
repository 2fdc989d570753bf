package health

import (
	"context"
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/supervision"
	"github.com/queuety-pool/queuety-pool/store"
)

// What the pool opens besides its store's connections.
const (
	parentSessions = 2 // one to rehearse, and one to settle the jobs of other pools
	perRunner      = 2 // the plugin's and WordPress's
	parentRunners  = 2 // one for chores, and one for the jobs of the dead
)

func perWorker(withSite bool) int {
	if withSite {
		return 1 + perRunner
	}
	return 1
}

func besideTheStore(withSite bool) int {
	if withSite {
		return parentSessions + parentRunners*perRunner
	}
	return parentSessions
}

// Connections is the most that a pool opens as a rule: the parent's, each worker's, and those of one warming replacement.
func Connections(workers int, withSite bool) int {
	return store.Connections + besideTheStore(withSite) + (workers+1)*perWorker(withSite)
}

// ForVisitors is how many connections the pool leaves free, beyond those that the site is using.
func ForVisitors(limit store.ConnectionLimit) int { return min(max(limit.Most/4, 2), 8) }

// connections is how many workers the limits on connections have room for. Monitor.mu guards it.
type connections struct {
	room supervision.Room
	// workers is the children that the pool has, and changes counts each change to them.
	workers, changes int
	booting          bool
}

// Room says how many workers leave the site its connections.
func (m *Monitor) Room(workers []supervision.Worker) supervision.Room {
	booting := false
	for _, worker := range workers {
		booting = booting || !worker.Ready
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(workers) != m.workers || booting != m.booting {
		m.workers, m.booting = len(workers), booting
		m.changes++
	}
	return m.room
}

// CountConnections reads how many connections are free. The pool must not start workers before it has been called once.
func (m *Monitor) CountConnections(ctx context.Context) {
	m.mu.Lock()
	before := m.connections
	m.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, jobs.Lease(m.settings.Lease).Patience())
	defer cancel()
	limit, err := m.store.ConnectionLimit(ctx)

	m.mu.Lock()
	defer m.mu.Unlock()
	// A worker that is on its way in or out may or may not be in the count.
	if err != nil || before.booting || m.changes != before.changes {
		return
	}
	ofStore := store.Connections
	if limit.Most < Connections(1, m.withSite)+ForVisitors(limit) {
		m.store.Economise()
		ofStore = store.FewestConnections
	}
	spare := limit.Available - ofStore - besideTheStore(m.withSite) - ForVisitors(limit)
	each := perWorker(m.withSite)
	m.room = supervision.Room{
		Resource: "connections", Workers: (m.workers*each + spare) / each,
		Why: fmt.Sprintf("%s is %d, a worker takes %d, and %d are left for the site", limit.Name, limit.Most, each, ForVisitors(limit)),
	}
}
