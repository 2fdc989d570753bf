package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/testbed"
	"github.com/queuety-pool/queuety-pool/internal/testbed/script"
)

const (
	lease      = 5 * time.Second
	maxWorkers = 4
)

// slot is a place for one pool, with its own way to the database. The pool of slot 0 is never
// stopped, so that its memory and descriptors can be followed through the whole run.
type slot struct {
	number, starts int
	proxy          *testbed.Proxy
	pool           *testbed.Process
}

// name tells the pools of a slot apart, since a killed one's children may still be finishing.
func (sl *slot) name() string { return fmt.Sprintf("%d.%d", sl.number, sl.starts) }

func (s *soak) startPools() (err error) {
	if err := os.Symlink("scripted", filepath.Join(string(s.binaries), "exec")); err != nil {
		return err
	}
	for i := range s.slots {
		s.slots[i] = &slot{number: i}
		if s.slots[i].proxy, err = testbed.NewProxy(s.db.Server.Address); err != nil {
			return err
		}
		if err := s.startPool(s.slots[i]); err != nil {
			return err
		}
	}
	return nil
}

// startPool returns once the pool has reported, and so has its signal handlers.
func (s *soak) startPool(sl *slot) error {
	sl.starts++
	log, err := os.OpenFile(filepath.Join(s.dir, fmt.Sprint("log", sl.number)), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := testbed.Command(s.binaries.Pool(), "--queue=urgent,default", "--min-workers=2", "--max-workers="+strconv.Itoa(maxWorkers),
		"--child="+s.binaries.Scripted(), "--handlers="+string(s.binaries), "--lease="+lease.String(), "--memory-limit=400", "--run="+sl.name(),
		"QUEUETY_DSN="+s.db.DSN(sl.proxy.Address), "QUEUETY_RETRY_BACKOFF=0,1", "QUEUETY_WORKER_MAX_JOBS=200", "QUEUETY_WORKER_MAX_MEMORY=48",
		"QUEUETY_WORKER_POOL_IDLE_GRACE=1", s.mark(), script.PoolVariable+"="+sl.name(), script.MaxVariable+"="+strconv.Itoa(maxWorkers))
	cmd.Stdout, cmd.Stderr = log, log
	if sl.pool, err = testbed.Start(cmd); err != nil {
		return err
	}
	if !testbed.Eventually(time.Minute, func() bool { return s.count("SELECT COUNT(*) FROM {pool_machines} WHERE run = '"+sl.name()+"'") > 0 }) {
		return fmt.Errorf("pool %s did not start; see %s", sl.name(), log.Name())
	}
	return nil
}

func (s *soak) stopPool(sl *slot) {
	if sl.pool.Gone() {
		s.badExits = append(s.badExits, fmt.Sprintf("pool %s ended unasked: %v", sl.name(), sl.pool.ProcessState))
		return
	}
	sl.pool.Signal(syscall.SIGTERM)
	switch {
	case !testbed.Eventually(time.Minute, sl.pool.Gone):
		s.badExits = append(s.badExits, fmt.Sprintf("pool %s did not drain", sl.name()))
	case !sl.pool.ProcessState.Success():
		s.badExits = append(s.badExits, fmt.Sprintf("pool %s drained with %v", sl.name(), sl.pool.ProcessState))
	}
}
