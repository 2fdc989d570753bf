package e2e

import (
	"bytes"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// newQueueWithClock makes a queue on a private server whose clock can be stepped.
func newQueueWithClock(t *testing.T) *queue {
	t.Parallel()
	private, err := testbed.StartServerWithClock("--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(private.Close)
	return queueOn(t, private)
}

// countLooksAtClaims counts the times that pools behind the proxy read when claims expire.
func countLooksAtClaims(proxy *testbed.Proxy) *atomic.Int64 {
	var looks atomic.Int64
	proxy.Judge(func() testbed.Rule {
		return func(packet []byte) testbed.Verdict {
			if bytes.Contains(packet, []byte("SELECT")) && bytes.Contains(packet, []byte("expires_at")) {
				looks.Add(1)
			}
			return testbed.Forward
		}
	})
	return &looks
}

func TestClockStepTakesNoHealthyJob(t *testing.T) {
	q := newQueueWithClock(t)
	q.with("--workers=2", "--lease=8s") // the holder is kept from renewing for about 3 s of that
	ids := []uint64{q.add(job{}, do{Gate: "go"}), q.add(job{Handler: "exec"}, do{Gate: "go"})}
	holdersWay := q.proxy()
	q.start()
	q.awaitStart(0, 2)

	looks := countLooksAtClaims(q.proxy())
	q.start().awaitIdle(2)
	// A pool takes nothing in its first lease.
	q.awaitRows("1", "SELECT MIN(reserved_at) > ? + INTERVAL 9 SECOND FROM {jobs}", q.query("SELECT NOW()"))

	// Until they are renewed, the claims seem long expired. The holder is kept away so that the other pool
	// is sure to see them so: by its second look, it has acted on the first.
	holdersWay.SetDown(true)
	q.must(q.db.Server.StepClock(time.Minute))
	before := looks.Load()
	q.await("the other pool to look at the claims twice", func() bool { return looks.Load() >= before+2 })
	holdersWay.SetDown(false)
	q.awaitRows("2", "SELECT COUNT(*) FROM {pool_claims} WHERE expires_at > NOW(3)")

	q.open("go")
	q.awaitEmpty()
	for _, id := range ids {
		q.equal("the job", q.state(id)+": "+q.events(id), "completed 1: started; completed")
	}
	q.equal("runs", len(q.startOrder()), 2)
}

func TestClockStepLeavesADeadPoolsJobToBeRecovered(t *testing.T) {
	q := newQueueWithClock(t)
	q.with(shortLease)
	id := q.add(job{}, do{Gate: "go"})
	doomed := q.start()
	worker := q.awaitStart(id, 1).PID
	q.start().awaitIdle(1)

	q.kill(doomed.pid(), syscall.SIGKILL)
	q.kill(worker, syscall.SIGKILL)
	q.must(q.db.Server.StepClock(time.Minute))
	q.awaitStart(id, 2)
	q.open("go")
	q.awaitState(id, "completed 2")
	q.contains(q.lastError(id), "lease expired")
}
