// Command soak runs three pools under load and faults on a private database, then judges what
// happened from a ledger that the handlers keep outside that database.
package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/testbed"
	"github.com/queuety-pool/queuety-pool/internal/testbed/script"
)

// soak is one run.
type soak struct {
	dir      string
	binaries testbed.Binaries
	db       *testbed.Database
	slots    [3]*slot
	record
}

func main() {
	duration := flag.Duration("duration", 2*time.Minute, "how long load and faults go on")
	seed := flag.Uint64("seed", 0, "decides the jobs and the faults; 0 picks one")
	flag.Parse()
	for *seed == 0 {
		*seed = rand.Uint64N(1e9)
	}
	fmt.Printf("Soaking for %s with SEED=%d\n", *duration, *seed)
	if err := run(*duration, *seed); err != nil {
		fmt.Printf("FAILED with SEED=%d: %v\n", *seed, err)
		os.Exit(1)
	}
	fmt.Printf("Clean with SEED=%d\n", *seed)
}

func run(duration time.Duration, seed uint64) (err error) {
	s := &soak{record: record{plans: map[uint64]plan{}}}
	if s.dir, err = os.MkdirTemp("", "qp-soak"); err != nil {
		return err
	}
	if s.binaries, err = testbed.Build(filepath.Join(s.dir, "bin"), false); err != nil {
		return err
	}
	server, err := testbed.StartServer()
	if err != nil {
		return err
	}
	defer server.Close()
	defer testbed.KillMarked(s.mark())
	if s.db, err = server.NewQueue(); err != nil {
		return err
	}
	if err := s.startPools(); err != nil {
		return err
	}
	if err := s.strain(duration, seed); err != nil {
		return err
	}
	if err := s.windDown(); err != nil {
		return err
	}
	if !s.verdict() {
		return fmt.Errorf("a promise was broken; the ledger and the logs are in %s", s.dir)
	}
	return os.RemoveAll(s.dir)
}

// mark is in the environment of every process of this run.
func (s *soak) mark() string { return script.DirVariable + "=" + s.dir }

func (s *soak) strain(duration time.Duration, seed uint64) error {
	end := time.Now().Add(duration)

	var beside sync.WaitGroup
	beside.Go(func() { s.load(rand.New(rand.NewPCG(seed, 1)), end) })
	beside.Go(func() { s.watch(end) })
	defer beside.Wait()
	return s.injectFaults(rand.New(rand.NewPCG(seed, 2)), end)
}

// windDown lets the queue empty, stops the pools, and records what is left.
func (s *soak) windDown() error {
	testbed.Eventually(2*time.Minute, func() bool {
		return s.count("SELECT COUNT(*) FROM {jobs} WHERE status IN ('pending', 'processing')") == 0
	})
	for _, slot := range s.slots {
		s.stopPool(slot)
	}
	connections := "SELECT COUNT(*) FROM information_schema.processlist WHERE user = '" + testbed.User + "'"
	testbed.Eventually(15*time.Second, func() bool {
		s.processes, s.connections = testbed.Marked(s.mark()), s.count(connections)
		return len(s.processes) == 0 && s.connections == 0
	})
	s.claims, s.ledger = s.count("SELECT COUNT(*) FROM {pool_claims}"), script.Read(s.dir)
	return s.readStatuses()
}

// count is -1 while the database is down.
func (s *soak) count(query string) int {
	n := -1
	_ = s.db.QueryRow(testbed.Tables.Replace(query)).Scan(&n)
	return n
}

func (s *soak) readStatuses() error {
	rows, err := s.db.Query(testbed.Tables.Replace("SELECT id, status FROM {jobs}"))
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	s.statuses = map[uint64]string{}
	for rows.Next() {
		var id uint64
		var status string
		if err := rows.Scan(&id, &status); err != nil {
			return err
		}
		s.statuses[id] = status
	}
	return rows.Err()
}
