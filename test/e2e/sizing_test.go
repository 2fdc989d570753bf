package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

const briefGrace = "QUEUETY_WORKER_POOL_IDLE_GRACE=300ms"

func TestPoolGrowsWithDemandAndShrinksIdleChildrenOnly(t *testing.T) {
	q := newQueue(t)
	p := q.start("--min-workers=2", "--max-workers=6", briefGrace, "LEDGER_MAX=6")
	p.awaitIdle(2)
	q.addMany(3, job{}, do{Gate: "short"})
	long := q.add(job{}, do{Gate: "long"})
	q.addMany(20, job{}, do{Gate: "short"})
	q.awaitStart(0, 6)
	q.equal("children", len(p.children()), 6)
	q.open("short")
	q.await("two children", func() bool { return len(p.children()) == 2 })
	p.Signal(syscall.SIGTERM)
	p.awaitLog("draining")
	q.open("long")
	p.awaitExit(0)
	q.equal("the long job", q.state(long), "completed 1")
	q.equal("rows", q.tally(), "completed 1 24")
}

func TestOneMoreJobStartsBesideABusyMinimum(t *testing.T) {
	q := newQueue(t)
	q.start("--max-workers=4")
	q.awaitStart(q.add(job{}, do{Gate: "never"}), 1)
	q.awaitState(q.add(job{}, do{}), "completed 1")
}

func TestPoolAtZeroWakesForDelayedAndStaleJobsOnly(t *testing.T) {
	q := newQueue(t)
	q.run("pause", "held")
	q.addMany(5, job{Queue: "held"}, do{})
	q.addMany(5, job{DependsOn: 1}, do{})
	p := q.start("--min-workers=0", "--max-workers=4", "--queue=held,default", briefGrace)
	p.awaitReadiness("200 ready")
	q.awaitState(q.add(job{Delay: 2 * time.Second}, do{}), "completed 1")
	p.awaitIdle(0)
	q.exec(`INSERT INTO {jobs} (id, handler, payload, status, attempts, reserved_at) VALUES
		(50, 'go', ?, 'processing', 1, NOW() - INTERVAL 11 MINUTE), (51, 'go', '[]', 'processing', 1, NOW() - INTERVAL 5 MINUTE)`, string(do{}.JSON()))
	q.awaitState(50, "completed 2")
	q.equal("a row that the plugin may still be running", q.state(51), "processing 1")
	q.contains(q.lastError(50), "stale")
	q.lacks(p.log(), `"target":2`)
}

func TestChildrenAreRecycledByJobsAndByMemory(t *testing.T) {
	q := newQueue(t)
	for setting, want := range map[string]int{"QUEUETY_WORKER_MAX_JOBS=4": 3, "QUEUETY_WORKER_MAX_MEMORY=1": 12} {
		_ = os.Remove(q.path("ledger"))
		q.addMany(12, job{}, do{})
		q.run("flush", setting)
		workers := map[int]bool{}
		for _, run := range q.ledger(script.Ended, 0) {
			workers[run.PID] = true
		}
		q.equal(setting, len(workers), want)
	}
}

func TestBrokenChildIsRetriedAtAPaceAndNeverGivenUp(t *testing.T) {
	q := newQueue(t)
	q.open("broken-child")
	id := q.add(job{}, do{})
	began := time.Now()
	p := q.start()
	p.awaitMetric(`worker_exits_total{reason="boot_failed"`, 5)
	if took := time.Since(began); took < time.Second {
		t.Errorf("five starts took only %s", took)
	}
	p.awaitReadiness("503 workers fail to start; see the log")
	q.equal("complaints", strings.Count(p.log(), "exit status 1 this build is broken"), 1)
	q.must(os.Remove(q.path("broken-child")))
	q.awaitState(id, "completed 1")
}

func TestReloadReplacesEachChildAsItComesFree(t *testing.T) {
	q := newQueue(t)
	p := q.start("--workers=3", "LEDGER_MAX=3")
	p.awaitIdle(3)
	old := p.children()
	left := func() []int {
		return slices.DeleteFunc(p.children(), func(pid int) bool { return !slices.Contains(old, pid) })
	}
	long := q.add(job{}, do{Gate: "long"})
	busy := q.awaitStart(long, 1).PID

	q.open("broken-child")
	p.Signal(syscall.SIGHUP)
	p.awaitLog("reload failed; the old workers go on")
	q.awaitState(q.add(job{}, do{}), "completed 1")
	q.equal("old children", left(), old)

	q.must(os.Remove(q.path("broken-child")))
	p.Signal(syscall.SIGHUP)
	q.await("the idle ones to go", func() bool { return slices.Equal(left(), []int{busy}) })
	q.open("long")
	q.await("the busy one to go", func() bool { return len(left()) == 0 })
	p.awaitIdle(3)
	q.equal("the long job", q.state(long), "completed 1")
}
