package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/model"
	"github.com/queuety-pool/queuety-pool/internal/testbed"
	"github.com/queuety-pool/queuety-pool/internal/testbed/script"
)

// fault is something that was done to the fleet, and the runs that it may have cut short.
type fault struct {
	kind         string
	began, ended time.Time
	killed       []int
	cutOff       string // the start of the names of the pools that had no database
	outage       bool
}

type injector func(s *soak, f *fault, random *rand.Rand) error

var injectors = []struct {
	kind   string
	weight int
	inject injector
}{
	{"child killed", 6, killChild},
	{"connections cut", 5, cutConnections},
	{"commit's reply lost", 4, loseReplies},
	{"HUP", 3, reload},
	{"TERM", 2, restart},
	{"parent killed", 2, killParent},
	{"pool killed", 2, killPool},
	{"network down", 2, partition},
	{"network silent", 1, silence},
	{"database killed", 1, killDatabase},
}

// injectFaults deals the faults like cards, so that even a short run meets every kind.
func (s *soak) injectFaults(random *rand.Rand, end time.Time) error {
	var deck []int
	for time.Now().Before(end) {
		if len(deck) == 0 {
			for i, kind := range injectors {
				deck = append(deck, slices.Repeat([]int{i}, kind.weight)...)
			}
			random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		time.Sleep(time.Duration(300+random.IntN(1400)) * time.Millisecond)
		next := injectors[deck[0]]
		f := fault{kind: next.kind, began: time.Now()}
		if err := next.inject(s, &f, random); err != nil {
			return fmt.Errorf("after the fault %q: %w", f.kind, err)
		}
		f.ended = time.Now()
		deck, s.faults = deck[1:], append(s.faults, f)
		s.injected.Add(1)
	}
	return nil
}

func (s *soak) anySlot(random *rand.Rand) *slot    { return pick(random, s.slots[:]...) }
func (s *soak) mortalSlot(random *rand.Rand) *slot { return pick(random, s.slots[1:]...) }

func (f *fault) kill(pid int) {
	f.killed = append(f.killed, pid)
	_ = syscall.Kill(pid, syscall.SIGKILL)
}

func killChild(s *soak, f *fault, random *rand.Rand) error {
	sl, choice := s.anySlot(random), random.IntN(1000)
	if children := testbed.Children(sl.pool.Process.Pid); len(children) > 0 {
		f.kill(children[choice%len(children)].PID)
	}
	return nil
}

func cutConnections(s *soak, _ *fault, random *rand.Rand) error {
	s.anySlot(random).proxy.SetDown(false)
	return nil
}

// loseReplies breaks the next few commits of one pool, after the server has acted on them.
func loseReplies(s *soak, _ *fault, random *rand.Rand) error {
	var commits atomic.Int64
	proxy := s.anySlot(random).proxy
	proxy.Judge(func() testbed.Rule {
		return func(packet []byte) testbed.Verdict {
			if bytes.HasSuffix(packet, []byte("COMMIT")) && commits.Add(1) <= 4 {
				return testbed.LoseReply
			}
			return testbed.Forward
		}
	})
	proxy.SetDown(false) // only new connections get the rule
	return nil
}

func reload(s *soak, _ *fault, random *rand.Rand) error {
	s.anySlot(random).pool.Signal(syscall.SIGHUP)
	return nil
}

func restart(s *soak, _ *fault, random *rand.Rand) error {
	sl := s.mortalSlot(random)
	s.stopPool(sl)
	return s.startPool(sl)
}

// killParent explains no repeat: the children must settle their jobs by themselves.
func killParent(s *soak, _ *fault, random *rand.Rand) error {
	sl := s.mortalSlot(random)
	sl.pool.Signal(syscall.SIGKILL)
	<-sl.pool.Exited
	return s.startPool(sl)
}

func killPool(s *soak, f *fault, random *rand.Rand) error {
	sl := s.mortalSlot(random)
	sl.pool.Signal(syscall.SIGKILL)
	<-sl.pool.Exited
	for _, pid := range testbed.Marked(s.mark(), script.PoolVariable+"="+sl.name()) {
		f.kill(pid)
	}
	return s.startPool(sl)
}

// outageLength is mostly within the lease, which must cost no job its run.
func outageLength(random *rand.Rand) time.Duration {
	return pick(random, lease/5, lease/2, lease/2, 2*lease)
}

func partition(s *soak, f *fault, random *rand.Rand) error {
	sl := s.anySlot(random)
	f.outage, f.cutOff = true, fmt.Sprint(sl.number, ".")
	sl.proxy.SetDown(true)
	time.Sleep(outageLength(random))
	sl.proxy.SetDown(false)
	return nil
}

func silence(s *soak, f *fault, random *rand.Rand) error {
	sl := s.anySlot(random)
	f.outage, f.cutOff = true, fmt.Sprint(sl.number, ".")
	sl.proxy.SetSilent(true)
	time.Sleep(outageLength(random))
	sl.proxy.SetSilent(false)
	// Those connections stay dead, so the outage lasts until the pool has given them up.
	time.Sleep(model.Lease(lease).Patience())
	sl.proxy.SetDown(false)
	return nil
}

func killDatabase(s *soak, f *fault, _ *rand.Rand) error {
	f.outage = true
	s.db.Server.Stop(syscall.SIGKILL)
	return s.db.Server.Start()
}
