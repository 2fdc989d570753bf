package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

func (s *soak) anySlot(random *rand.Rand) *slot { return pick(random, s.slots[:]...) }
func (s *soak) mortalSlot(random *rand.Rand) *slot {
	return s.slots[pick(random, patientSlot, hastySlot)]
}

func (f *fault) kill(pid int) {
	f.killed = append(f.killed, pid)
	_ = syscall.Kill(pid, syscall.SIGKILL)
}

func (f *fault) killParentOf(sl *slot) {
	f.pools, f.parent = sl.name(), sl.pool.Process.Pid
	sl.pool.Signal(syscall.SIGKILL)
	<-sl.pool.Exited
}

// killChild spares the parent's own PHP: a callback whose PHP alone dies is not run again.
func killChild(s *soak, f *fault, random *rand.Rand) error {
	sl, choice := s.anySlot(random), random.IntN(1000)
	f.pools = sl.name()
	s.awaitBundle(sl)
	workers := slices.DeleteFunc(testbed.Children(sl.pool.Process.Pid), func(child procfs.ProcStat) bool {
		return child.Comm != filepath.Base(s.binaries.Scripted())
	})
	if len(workers) > 0 {
		f.kill(workers[choice%len(workers)].PID)
	}
	return nil
}

// killTemplate is no excuse for anything: the judge knows of no job that it may touch.
func killTemplate(s *soak, f *fault, random *rand.Rand) error {
	sl := s.anySlot(random)
	f.pools = sl.name()
	for _, pid := range testbed.Templates(sl.pool.Process.Pid) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	return nil
}

// touchCode has every pool replace its template and its PHP processes, as after a deploy.
func touchCode(s *soak, _ *fault, _ *rand.Rand) error {
	return os.Chtimes(filepath.Join(s.site.Dir, "wp-config.php"), time.Now(), time.Now())
}

func killParent(s *soak, f *fault, random *rand.Rand) error {
	sl := s.mortalSlot(random)
	f.killParentOf(sl)
	return s.startPool(sl)
}

func killPool(s *soak, f *fault, random *rand.Rand) error {
	sl := s.mortalSlot(random)
	s.aim(f, sl, random)
	f.killParentOf(sl)
	// They are stopped first, so that no worker sees its PHP die alone.
	processes := testbed.Marked(s.mark(), script.PoolVariable+"="+sl.name())
	for _, pid := range processes {
		_ = syscall.Kill(pid, syscall.SIGSTOP)
	}
	for _, pid := range processes {
		f.kill(pid)
	}
	return s.startPool(sl)
}

func reload(s *soak, f *fault, random *rand.Rand) error {
	sl := s.anySlot(random)
	f.pools = sl.name()
	sl.pool.Signal(syscall.SIGHUP)
	return nil
}

func restart(s *soak, f *fault, _ *rand.Rand) error {
	sl := s.slots[patientSlot]
	f.pools = sl.name()
	s.stopPool(sl)
	return s.startPool(sl)
}

func timeOutDrain(s *soak, f *fault, random *rand.Rand) error {
	sl := s.slots[hastySlot]
	f.pools = sl.name()
	s.aim(f, sl, random)
	s.stopPool(sl)
	return s.startPool(sl)
}

func interruptTwice(s *soak, f *fault, random *rand.Rand) error {
	sl := s.slots[patientSlot]
	f.pools = sl.name()
	s.aim(f, sl, random)
	s.stopPoolWith(sl, syscall.SIGINT, syscall.SIGINT)
	return s.startPool(sl)
}
