package e2e

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/store"
	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file has schedules under deploys, kills and changes of the clock.

func TestEachTickAddsOneJobInThreePoolsThroughADeploy(t *testing.T) {
	q := newQueue(t)
	var starting sync.WaitGroup
	for range 8 {
		starting.Go(func() {
			err := store.Schedule(t.Context(), q.db, store.DefaultTable, store.Periodic{
				Name: "tick", Every: time.Second, CatchUp: store.CatchUpAll, Job: job{Handler: "go", Payload: do{Group: "tick", Limit: 1}.JSON()},
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	first := q.query(nextTickOf, "tick")
	for i, old := range []*pool{q.start(), q.start(), q.start()} {
		q.awaitStart(0, i+1)
		q.start().awaitReadiness("200 ready")
		old.awaitReadiness("200 ready")
		old.stop()
	}
	q.awaitStart(0, len(q.startOrder())+1)
	q.run("schedule", "pause", "tick")
	q.awaitEmpty()
	ticks := q.query("SELECT TIMESTAMPDIFF(SECOND, ?, next_at) FROM {pool_schedules}", first)
	q.equal("the jobs", q.tally(), "completed 1 "+ticks)
}

func TestPoolKilledAtEachPointOfATick(t *testing.T) {
	q := newQueue(t)
	q.with(shortLease)
	q.schedule("tick", "--every=1h")
	q.run("pause", "default") // so that no pool dies with the job
	proxy := q.proxy()
	type point struct {
		statement string
		verdict   testbed.Verdict
	}
	// The last leaves the transaction open, as a pool does whose machine has gone.
	points := []point{
		{"FOR UPDATE SKIP LOCKED", testbed.LoseReply}, {"INSERT INTO `wp_queuety_jobs`", testbed.LoseReply}, {"INSERT INTO `wp_queuety_pool_keys`", testbed.LoseReply},
		{"UPDATE `wp_queuety_pool_schedules`", testbed.LoseReply}, {"COMMIT", testbed.Cut}, {"COMMIT", testbed.LoseReply}, {"COMMIT", testbed.Strand},
	}
	for i, at := range points {
		var doomed atomic.Pointer[pool]
		proxy.Judge(func() testbed.Rule {
			isInTick := false
			return func(packet []byte) testbed.Verdict {
				isInTick = isInTick || bytes.Contains(packet, []byte("s.catch_up, s.every_s"))
				if !isInTick || !bytes.Contains(packet, []byte(at.statement)) {
					return testbed.Forward
				}
				doomed.Load().Signal(syscall.SIGKILL)
				return at.verdict
			}
		})
		doomed.Store(q.start("--min-workers=0", "--max-workers=1"))
		q.makeDue("tick")
		due := q.query(nextTickOf, "tick")
		q.await("the pool to be killed at "+at.statement, doomed.Load().Gone)

		next := q.start("--min-workers=0", "--max-workers=1", "QUEUETY_DSN="+q.db.DSN(server.Address))
		q.awaitRows("1", "SELECT TIMESTAMPDIFF(HOUR, ?, next_at) FROM {pool_schedules}", due)
		next.awaitReadiness("200 ready")
		next.stop()
		q.equal("the jobs after a kill at "+at.statement, q.query("SELECT COUNT(*), SUM(status = 'pending') FROM {jobs}"), fmt.Sprint(i+1, " 1"))
		q.exec("UPDATE {jobs} SET status = 'completed'")
	}
}

// setClock moves the server's to that time in UTC.
func (q *queue) setClock(to string) {
	q.Helper()
	seconds, err := strconv.Atoi(q.query("SELECT TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), ?)", to))
	q.must(err)
	q.must(q.db.Server.StepClock(time.Duration(seconds) * time.Second))
}

func TestSchedulesThroughAnOutageOfADayAndStepsOfTheClock(t *testing.T) {
	q := newQueueWithClock(t)
	q.setClock("2035-01-10 10:20:00")
	for _, mode := range []string{"once", "none", "all"} {
		q.schedule(mode, "--cron=@hourly", "--catch-up="+mode)
	}
	expect := func(what, want string) {
		q.Helper()
		q.awaitCalm()
		q.equal(what, q.query(countJobsOf, "once")+" "+q.query(countJobsOf, "none")+" "+q.query(countJobsOf, "all"), want)
	}
	q.setClock("2035-01-11 10:20:00")
	q.start()
	expect("after a day without a pool", "1 0 24")
	chat := q.withChat()
	q.start()
	q.contains(chat.expect("new missed go", "new missed go"), "The schedule once has missed a run", "The schedule none has", "queuety-pool schedule list")
	q.equal("the states", q.series("once").State+", "+q.series("all").State, "missed a run, on")

	q.setClock("2035-01-11 10:59:59")
	q.awaitRows("1", countJobsOf, "none")
	expect("at the next tick", "2 1 25")
	chat.expect("new missed go", "new missed go", "over missed go", "over missed go")

	q.setClock("2035-01-11 10:59:58")
	q.awaitRows("1", "SELECT NOW() > '2035-01-11 11:00:01'")
	expect("after a small step back", "2 1 25")

	q.setClock("2034-01-11 10:20:00")
	expect("after a step back of a year", "2 1 25")
	q.equal("the next tick", q.query("SELECT DISTINCT next_at FROM {pool_schedules}"), "2034-01-11 11:00:00")
	q.setClock("2034-01-11 13:20:00")
	expect("after a step forward", "3 1 28")
	q.setClock("2030-01-11 13:20:00")
	expect("after a second step back", "3 1 28")
	q.setClock("2035-01-11 11:20:00")
	expect("once the clock is right again", "3 1 28")
	q.equal("the next tick", q.query("SELECT DISTINCT next_at FROM {pool_schedules}"), "2035-01-11 12:00:00")
}

func TestNightlyJobRunsOnceOverBothChangesOfDaylightSaving(t *testing.T) {
	q := newQueueWithClock(t)
	q.setClock("2035-03-24 12:00:00")
	q.schedule("nightly", "--cron=30 2 * * *", "--timezone=Europe/Berlin", "--catch-up=none")
	q.start()
	expect := func(now, jobs, next string) {
		q.Helper()
		q.setClock(now)
		q.awaitCalm()
		q.equal("at "+now, q.query(countJobsOf, "nightly")+", "+q.query(nextTickOf, "nightly"), jobs+", "+next)
	}
	expect("2035-03-25 01:00:01", "1", "2035-03-26 00:30:00") // there was no 02:30
	expect("2035-10-27 12:00:00", "1", "2035-10-28 00:30:00")
	expect("2035-10-28 00:30:01", "2", "2035-10-29 01:30:00")
	expect("2035-10-28 01:30:01", "2", "2035-10-29 01:30:00") // 02:30 again
}

func TestAThousandSchedulesCostAStatementASecond(t *testing.T) {
	q := newQueue(t)
	tx, err := q.db.Begin()
	q.must(err)
	for i := range 1000 {
		q.must(store.Schedule(t.Context(), tx, store.DefaultTable, store.Periodic{Name: fmt.Sprint(i), Every: time.Hour, Job: job{Handler: "noop"}}))
	}
	q.must(tx.Commit())
	looks := q.countPackets("pool_schedules` s FORCE INDEX")
	began := time.Now()
	q.start()
	q.await("four looks", func() bool { return looks.Load() >= 4 })
	if count, most := looks.Load(), int64(time.Since(began).Seconds())+2; count > most {
		t.Errorf("%d statements in %s", count, time.Since(began))
	}
}
