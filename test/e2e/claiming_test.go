package e2e

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/store"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

func TestEachJobRunsOnceAcrossPools(t *testing.T) {
	q := newQueue(t)
	q.must(q.db.Fill(1500, "handler, payload, priority", "IF(i % 50, 'go', 'exec'), '{}', i % 4"))
	for range 3 {
		q.start("--workers=2")
	}
	q.awaitEmpty()
	q.equal("rows", q.tally(), "completed 1 1500")
	q.equal("runs", len(q.ledger(script.Started, 0)), 1500)
	q.equal("log rows", q.query("SELECT event, attempt, COUNT(*) FROM {logs} GROUP BY event, attempt ORDER BY event"), "started 1 1500; completed 1 1500")
}

func TestOrderIsQueueThenPriorityThenID(t *testing.T) {
	q := newQueue(t)
	late := q.add(job{Queue: "b", Priority: 3}, do{})
	low, high := q.addMany(2, job{Queue: "a"}, do{}), q.addMany(2, job{Queue: "A", Priority: 2}, do{})
	foreign := q.add(job{Queue: "c"}, do{})
	q.run("flush", "--queue= a , b ")
	q.equal("order", q.startOrder(), []uint64{high[0], high[1], low[0], low[1], late})
	q.equal("another queue's job", q.state(foreign), "pending 0")
}

func TestNewUrgentJobOvertakesTheBacklog(t *testing.T) {
	q := newQueue(t)
	q.must(q.db.Fill(5000, "handler, payload", "'go', ?", string(do{Sleep: 20 * time.Millisecond}.JSON())))
	q.start()
	q.awaitStart(0, 3)
	q.awaitState(q.add(job{Priority: 3}, do{}), "completed 1")
	q.equal("most of the backlog still waits", q.query("SELECT COUNT(*) > 4500 FROM {jobs} WHERE status = 'pending'"), 1)
}

func TestOnlyEligibleJobsRun(t *testing.T) {
	q := newQueue(t)
	delayed := q.add(job{Delay: time.Hour}, do{})
	blocked := q.add(job{DependsOn: delayed}, do{})
	dangling := q.add(job{DependsOn: 999}, do{})
	paused := q.add(job{Queue: "held"}, do{})
	first := q.add(job{}, do{})
	second := q.add(job{DependsOn: first, Priority: 3}, do{})
	q.run("pause", "HELD")
	q.contains(q.run("flush", "--queue=held,default"), "Flushed 2 jobs", "Left 4 pending: 1 delayed, 3 paused or blocked")
	q.equal("order", q.startOrder(), []uint64{first, second})

	q.start("--queue=held,default")
	q.run("resume", "held")
	q.awaitState(paused, "completed 1")
	q.exec("UPDATE {jobs} SET available_at = NOW() WHERE id = ?", delayed)
	q.awaitState(blocked, "completed 1")
	q.equal("a job whose parent is gone", q.state(dangling), "pending 0")
}

func TestPoolWithoutSiteLeavesWorkflowsAndBatches(t *testing.T) {
	q := newQueue(t)
	q.exec("INSERT INTO {workflows} (name, state, total_steps) VALUES ('w', '[]', 1)")
	q.must(q.db.Fill(300, "handler, payload, workflow_id, batch_id", "'go', '{}', IF(i % 2, 1, NULL), IF(i % 2, NULL, 1)"))
	q.exec("UPDATE {jobs} SET status = 'processing', attempts = 1, reserved_at = NOW() - INTERVAL 1 DAY WHERE id = 1")
	p := q.start()
	q.awaitState(q.add(job{}, do{}), "completed 1")
	q.contains(q.run("recover"), "Recovered 0")
	q.equal("rows", q.tally(), "pending 0 299; processing 1 1; completed 1 1")
	p.stop()
	q.equal("warnings", strings.Count(p.log(), "this pool has no site"), 1)
}

func TestFailuresAreRetriedAfterTheirBackoffThenBuried(t *testing.T) {
	q := newQueue(t)
	for _, handler := range []string{"go", "exec"} {
		mended, doomed := q.add(job{Handler: handler}, do{Fault: "error", Faults: 1}), q.add(job{Handler: handler, MaxAttempts: 2}, do{Fault: "panic"})
		q.run("flush")
		q.equal("mended", q.state(mended)+": "+q.events(mended), "completed 2: started; failed; retried; started; completed")
		q.equal("doomed", q.state(doomed)+": "+q.events(doomed), "buried 2: started; failed; retried; started; buried")
		q.contains(q.query("SELECT error_message FROM {jobs} WHERE id = ? AND failed_at IS NOT NULL", doomed), "panic: as scripted")
	}
	for backoff, want := range map[string]int{"exponential": 240, "Linear": 180, "fixed": 60, "100, 500": 500} {
		id := q.add(job{MaxAttempts: 9}, do{Fault: "error"})
		q.exec("UPDATE {jobs} SET attempts = 2 WHERE id = ?", id)
		q.run("--once", "QUEUETY_RETRY_BACKOFF="+backoff)
		q.equal(backoff, q.query(`SELECT status, reserved_at, j.error_message, ROUND(TIMESTAMPDIFF(SECOND, l.created_at, available_at), -1)
			FROM {jobs} j JOIN {logs} l ON l.job_id = j.id AND event = 'retried' WHERE j.id = ?`, id), fmt.Sprint("pending NULL NULL ", want))
	}
}

func TestOnceRunsAtMostOneJob(t *testing.T) {
	q := newQueue(t)
	q.run("work", "--once")
	q.addMany(3, job{}, do{})
	q.run("--once")
	q.equal("rows", q.tally(), "pending 0 2; completed 1 1")
}

func TestOddRowsStopNoOthers(t *testing.T) {
	q := newQueue(t)
	q.addMany(4, job{}, do{})
	q.exec("UPDATE {jobs} SET attempts = IF(id = 1, 255, 0), priority = CASE id WHEN 2 THEN -1 WHEN 3 THEN 9 ELSE 0 END")
	q.run("flush")
	q.equal("order", q.startOrder(), []uint64{3, 1, 4, 2})
	q.equal("rows", q.tally(), "completed 1 3; completed 255 1")
}

// rowsRead counts the rows and index entries that the whole server has looked at.
func (q *queue) rowsRead() (total int) {
	for row := range strings.SplitSeq(q.query("SHOW GLOBAL STATUS WHERE Variable_name RLIKE '^Handler_(read|icp_attempts)'"), ";") {
		count, _ := strconv.Atoi(strings.Fields(row)[1])
		total += count
	}
	return total
}

func TestRowsReadPerClaimDoNotGrowWithTheBacklog(t *testing.T) {
	q := queueOn(t, privateServer(t, "--innodb-flush-log-at-trx-commit=2", "--innodb-buffer-pool-size=512M"))
	q.must(q.db.Fill(500_000, "handler, payload, priority", "'go', ?, i % 4", string(do{Gate: "go"}.JSON())))
	p := q.start("--workers=8")
	q.awaitStart(0, 8)
	q.equal("the first eight", slices.Sorted(slices.Values(q.startOrder())), []uint64{4, 8, 12, 16, 20, 24, 28, 32})
	before := q.rowsRead()
	q.open("go")
	q.awaitStart(0, 2000)
	p.stop()
	if perJob := (q.rowsRead() - before) / len(q.startOrder()); perJob > 100 {
		t.Errorf("%d rows were read per job", perJob)
	}
	q.equal("priorities that ran", q.query("SELECT DISTINCT priority FROM {jobs} WHERE status = 'completed'"), 3)
}

func TestQueueWithNothingDueIsNotWalked(t *testing.T) {
	q := queueOn(t, privateServer(t))
	q.must(q.db.Fill(20_000, "handler, payload, available_at", "'go', '{}', NOW() + INTERVAL 1 DAY"))
	before := q.rowsRead()
	q.run("--once")
	if read := q.rowsRead() - before; read > 2000 {
		t.Errorf("%d rows were read", read)
	}
}

func TestProducersInTransactions(t *testing.T) {
	produceBesideWorkers(newQueue(t))
}

func TestProducersUnderStatementBinlogs(t *testing.T) {
	q := queueOn(t, privateServer(t, "--log-bin=binlog", "--binlog-format=STATEMENT", "--server-id=1"))
	produceBesideWorkers(q)
	q.addMany(30, job{Group: "g", GroupLimit: 2}, do{Group: "g", Limit: 2, Sleep: 5 * time.Millisecond})
	q.awaitEmpty()
}

func produceBesideWorkers(q *queue) {
	q.start("--workers=16").awaitIdle(16)
	produce := func(beforeCommit func()) error {
		tx, err := q.db.Begin()
		for i := 0; i < 2 && err == nil; i++ {
			_, err = store.Dispatch(context.Background(), tx, store.DefaultTable, job{Handler: "go", Payload: do{}.JSON()})
		}
		if beforeCommit(); err != nil {
			return err
		}
		return tx.Commit()
	}
	// The two lowest ids commit only after all the others have run.
	q.must(produce(func() {
		var producers sync.WaitGroup
		for range 8 {
			producers.Go(func() {
				for range 15 {
					if err := produce(func() {}); err != nil {
						q.Error(err)
					}
				}
			})
		}
		producers.Wait()
		q.awaitEmpty()
	}))
	q.awaitEmpty()
	q.equal("rows", q.tally(), "completed 1 242")
}
