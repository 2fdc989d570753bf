package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

const (
	lease      = 5 * time.Second
	maxWorkers = 4
	resident   = "resident"
)

// The slots, by how their pools are stopped.
const (
	steadySlot  = iota // never, so that its memory and descriptors can be followed through the whole run
	patientSlot        // with no drain timeout
	hastySlot          // with a short one
)

// slot is a place for one pool, with its own way to the database.
type slot struct {
	number, starts int
	proxy          *testbed.Proxy
	pool           *testbed.Process
	// rule judges what all the proxy's connections send, while a fault has set one.
	rule atomic.Pointer[testbed.Rule]
	// bundles counts those that its pools have tried to claim.
	bundles atomic.Int64
}

func (sl *slot) judge(packet []byte) testbed.Verdict {
	if bytes.Contains(packet, []byte("'bundled',NOW")) {
		sl.bundles.Add(1)
	}
	if rule := sl.rule.Load(); rule != nil {
		return (*rule)(packet)
	}
	return testbed.Forward
}

func (sl *slot) impose(rule testbed.Rule) (lift func()) {
	sl.rule.Store(&rule)
	return func() { sl.rule.Store(nil) }
}

// name tells the pools of a slot apart, since a killed one's children may still be finishing.
func (sl *slot) name() string { return sl.pools() + strconv.Itoa(sl.starts) }

// pools is how the names of all the slot's pools begin.
func (sl *slot) pools() string { return strconv.Itoa(sl.number) + "." }

func (s *soak) startPools() (err error) {
	link := func(handler string) error { return os.Symlink(s.binaries.Scripted(), s.path("handlers/"+handler)) }
	if err := errors.Join(os.Mkdir(s.path("handlers"), 0o755), link("exec"), link(resident)); err != nil {
		return err
	}
	for i := range s.slots {
		s.slots[i] = &slot{number: i}
		if s.slots[i].proxy, err = testbed.NewProxy(s.db.Server.Address); err != nil {
			return err
		}
		s.slots[i].proxy.Judge(func() testbed.Rule { return s.slots[i].judge })
		if err := s.startPool(s.slots[i]); err != nil {
			return err
		}
	}
	return nil
}

// startPool returns once the pool has reported, and so has its signal handlers.
func (s *soak) startPool(sl *slot) error {
	sl.starts++
	log, err := os.Create(s.path("log" + sl.name()))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := testbed.Command(s.binaries.Pool(), s.poolSettings(sl)...)
	cmd.Stdout, cmd.Stderr = log, log
	if sl.pool, err = testbed.Start(cmd); err != nil {
		return err
	}
	if !testbed.Eventually(time.Minute, func() bool { return s.count("SELECT COUNT(*) FROM {pool_machines} WHERE run = '"+sl.name()+"'") > 0 }) {
		return fmt.Errorf("pool %s did not start; see %s", sl.name(), log.Name())
	}
	return nil
}

func (s *soak) poolSettings(sl *slot) []string {
	words := []string{
		"--queue=urgent,default", "--min-workers=2", "--max-workers=" + strconv.Itoa(maxWorkers), "--lease=" + lease.String(),
		"--child=" + s.binaries.Scripted(), "--handlers=" + s.path("handlers"), "--resident=" + resident, "--run=" + sl.name(),
		"QUEUETY_RETRY_BACKOFF=0,1", "QUEUETY_WORKER_MAX_JOBS=200", "QUEUETY_STALE_TIMEOUT=" + (2 * mostAhead).String(),
		"QUEUETY_BATCH=" + strconv.Itoa(s.batch), s.mark(), script.PoolVariable + "=" + sl.name(), script.MaxVariable + "=" + strconv.Itoa(maxWorkers),
	}
	if sl.number == hastySlot {
		words = append(words, "--drain-timeout=200ms")
	}
	if s.site == nil {
		return append(words, "QUEUETY_DSN="+s.db.DSN(sl.proxy.Address),
			"--memory-limit=460", "QUEUETY_WORKER_MAX_MEMORY=48", "QUEUETY_WORKER_POOL_IDLE_GRACE=1")
	}
	// The pool connects as its site does, so both go through the proxy. A worker with PHP is larger, and dearer to start.
	words = append(words, s.site.Variables...)
	if s.hasNetwork() && sl.number != patientSlot { // that one serves the first site alone, beside them
		words = append(words, "--network")
	}
	return append(words, "SITE_DB_HOST="+sl.proxy.Address, "--path="+s.site.Dir, "HOME="+s.dir, "TMPDIR="+s.dir, "--housekeeping=2s",
		"QUEUETY_ISOLATION="+s.isolation, "QUEUETY_SOURCES=all", "QUEUETY_PARALLEL=soak_parallel=3",
		"--memory-limit=860", "QUEUETY_WORKER_MAX_MEMORY=128", "QUEUETY_WORKER_POOL_IDLE_GRACE=4")
}

func (s *soak) stopPool(sl *slot) { s.stopPoolWith(sl, syscall.SIGTERM) }

func (s *soak) stopPoolWith(sl *slot, signals ...syscall.Signal) {
	complain := func(what string) {
		s.badExits = append(s.badExits, fmt.Sprintf("pool %s %s, seen at %s", sl.name(), what, stamp(time.Now())))
	}
	if sl.pool.Gone() {
		complain(fmt.Sprint("ended unasked with ", sl.pool.ProcessState))
		return
	}
	for _, signal := range signals {
		sl.pool.Signal(signal)
		time.Sleep(100 * time.Millisecond) // two that come together count as one
	}
	switch {
	case !testbed.Eventually(time.Minute, sl.pool.Gone):
		complain("did not drain")
	case !sl.pool.ProcessState.Success():
		complain(fmt.Sprint("drained with ", sl.pool.ProcessState))
	}
}
