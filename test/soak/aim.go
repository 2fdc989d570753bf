package main

import (
	"math/rand/v2"
	"os"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const aimingTime = 3 * time.Second

// aim waits a little for the pool to reach a point that a fault would seldom meet by chance.
func (s *soak) aim(f *fault, sl *slot, random *rand.Rand) {
	await := pick(random, s.awaitSign("slow-callback-in-"), s.awaitSign("slow-hook-in-"), s.awaitWorkflowsWait, s.awaitBundle)
	if s.site == nil {
		await = s.awaitBundle
	}
	await(sl)
	f.began = time.Now()
}

// awaitBundle waits until one of the pool's workers claims a bundle.
func (s *soak) awaitBundle(sl *slot) {
	if before := sl.bundles.Load(); s.expectsBundles {
		testbed.Eventually(aimingTime, func() bool { return sl.bundles.Load() > before })
	}
}

// awaitSign waits for a file that PHP makes, whose name ends in that of its pool.
func (s *soak) awaitSign(prefix string) func(*slot) {
	return func(sl *slot) {
		sign := s.path(prefix + sl.name())
		_ = os.Remove(sign)
		testbed.Eventually(aimingTime, func() bool { return os.Remove(sign) == nil })
	}
}

// beginsToWait matches statements that the plugin sends after a waiting step's row is written, and before its workflow moves.
var beginsToWait = regexp.MustCompile(`FROM \S*queuety_signals|INTO \S*queuety_workflow_dependencies`)

// awaitWorkflowsWait holds such a statement back for long enough that the fault falls there.
func (s *soak) awaitWorkflowsWait(sl *slot) {
	var held atomic.Bool
	defer sl.impose(func(packet []byte) testbed.Verdict {
		if beginsToWait.Match(packet) && held.CompareAndSwap(false, true) {
			time.Sleep(time.Second)
		}
		return testbed.Forward
	})()
	testbed.Eventually(aimingTime, held.Load)
}
