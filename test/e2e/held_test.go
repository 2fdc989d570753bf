package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const hourly = `{"__queuety_runtime":{"rate_limit":[1,3600]}}`

// spendTurns has the one start of the hour already taken for the handler of every job so far.
func (q *queue) spendTurns() {
	q.exec("INSERT INTO {pool_limits} (kind, name, slot, busy_until) SELECT DISTINCT 'rate', handler, 0, NOW() + INTERVAL 1 HOUR FROM {jobs}")
}

// countPackets counts what the pools started from now on send with this text in it.
func (q *queue) countPackets(text string) *atomic.Int64 {
	var count atomic.Int64
	q.proxy().Judge(func() testbed.Rule {
		return func(packet []byte) testbed.Verdict {
			if bytes.Contains(packet, []byte(text)) {
				count.Add(1)
			}
			return testbed.Forward
		}
	})
	return &count
}

func TestFreeJobRunsBehindManyRateLimitedHandlers(t *testing.T) {
	const handlers = 600
	q := newQueue(t)
	q.must(q.db.Fill(14*handlers, "handler, payload", "CONCAT('h', i % ?), ?", handlers, hourly))
	q.spendTurns()
	free := q.add(job{}, do{})
	refusals := q.countPackets("ROLLBACK")
	q.run("flush", "--workers=2")
	q.equal("the free job", q.state(free), "completed 1")
	q.equal("rows", q.tally(), "pending 0 8400; completed 1 1")
	if tried := refusals.Load(); tried < handlers || tried > 2*handlers {
		t.Errorf("%d claims were refused for %d handlers", tried, handlers)
	}
}

func TestJobsThatWerePassedOverRunWhenTheirLimitAllows(t *testing.T) {
	q := newQueue(t)
	q.must(q.db.Fill(400, "handler, payload, max_attempts", "CONCAT('h', i), ?, 1", hourly))
	q.spendTurns()
	q.exec("UPDATE {pool_limits} SET busy_until = NOW() + INTERVAL 8 SECOND WHERE name = 'h399'")
	q.shell("h399", "true")
	q.start("--workers=2")
	q.awaitState(400, "completed 1")
	q.equal("rows", q.tally(), "pending 0 399; completed 1 1")
}

func TestFreeJobRunsBehindManyFullGroupsAndBudgets(t *testing.T) {
	const groups = 1000
	q := newQueue(t)
	var budgets []string
	for group := 1; group < groups; group += 2 {
		budgets = append(budgets, fmt.Sprintf("g%d=1", group))
	}
	q.with("QUEUETY_RESOURCE_GROUP_COST_BUDGETS=" + strings.Join(budgets, ","))
	// Each group has a job running elsewhere, and is held by its limit or by its budget.
	q.must(q.db.Fill(11*groups, "handler, payload, concurrency_group, concurrency_limit, status, reserved_at",
		"'go', '{}', CONCAT('g', i % ?), IF(i % 2, NULL, 1), IF(i < ?, 'processing', 'pending'), NOW()", groups, groups))
	free := q.add(job{}, do{})
	q.start("--workers=2")
	q.awaitState(free, "completed 1")
	q.equal("rows", q.tally(), "pending 0 10000; processing 0 1000; completed 1 1")
}

func TestFullGroupHoldsNoJobWithAHigherLimitOrNone(t *testing.T) {
	q := newQueue(t)
	q.must(q.db.Fill(1000, "handler, payload, concurrency_group, concurrency_limit", "'go', ?, 'g', 1", string(do{Gate: "never"}.JSON())))
	q.start("--workers=2")
	q.awaitStart(0, 1) // only now is the group full
	higher, none := q.add(job{Group: "g", GroupLimit: 5}, do{}), q.add(job{Group: "g"}, do{})
	q.awaitState(higher, "completed 1")
	q.awaitState(none, "completed 1")
	q.equal("rows", q.tally(), "pending 0 999; processing 1 1; completed 1 2")
}

func TestPayloadsRateLimitHoldsNoJobWithoutOne(t *testing.T) {
	q := newQueue(t)
	limited := q.addMany(2, job{Payload: []byte(hourly)}, do{})
	p := q.start()
	p.awaitMetric(`deferrals_total{reason="rate_limit"`, 1)
	q.equal("rows", q.tally(), "pending 0 1; completed 1 1")
	q.run("delete", fmt.Sprint(limited[1]))
	q.add(job{Payload: []byte("{\"__queuety_runtime\": {\n  \"rate_limit\" : [\n    1,\n    3600\n]}}")}, do{})
	for _, payload := range []string{`{}`, `{"rate_limit":[1,3600]}`, `{"__queuety_runtime":{"rate_limit":null}}`, `{"__queuety_runtime":{"rate_limit":[0,0]}}`} {
		q.awaitState(q.add(job{Payload: []byte(payload)}, do{}), "completed 1")
	}
	q.equal("rows", q.tally(), "pending 0 1; completed 1 5")
}

func TestFreeJobsRunAmongManyOfTheirHandlerThatAreRateLimited(t *testing.T) {
	q := newQueue(t)
	q.must(q.db.Fill(20_000, "handler, payload", "'go', IF(i % 100 = 99, '{}', ?)", hourly))
	refusals := q.countPackets("ROLLBACK")
	q.run("flush", "--workers=2")
	q.equal("rows", q.tally(), "pending 0 19799; completed 1 201")
	if tried := refusals.Load(); tried > 20 {
		t.Errorf("%d claims were refused for one limit", tried)
	}
}

// onProfiles has the proxy deal with each read of a profile.
func (q *queue) onProfiles(deal func(packet []byte)) {
	q.proxy().Judge(func() testbed.Rule {
		return func(packet []byte) testbed.Verdict {
			if bytes.Contains(packet, []byte("MAX(memory_peak_kb)")) {
				deal(packet)
			}
			return testbed.Forward
		}
	})
}

func TestSlowProfilesKeepNoJobFromStarting(t *testing.T) {
	q := newQueue(t)
	q.onProfiles(func([]byte) { time.Sleep(time.Second) }) // as on a large log that is not in memory
	q.must(q.db.Fill(200, "handler, payload, max_attempts", "CONCAT('unknown', i), '{}', 1"))
	q.start("--workers=2", "QUEUETY_RESOURCE_PROFILE_TTL=1")
	q.awaitState(q.add(job{Priority: 3}, do{}), "completed 1")
	q.awaitEmpty()
}

func TestOldProfileIsReadAgain(t *testing.T) {
	q := newQueue(t)
	p := q.start("--memory-limit=1GiB", "QUEUETY_RESOURCE_PROFILE_TTL=0")
	q.awaitState(q.add(job{}, do{}), "completed 1")
	q.profile("go", 0, 4000)
	q.await("the new peak to be known", func() bool {
		q.awaitState(q.add(job{}, do{}), "completed 1")
		return strings.Contains(p.log(), "it runs all the same")
	})
}

func TestUnreadableProfileIsNoOutage(t *testing.T) {
	q := newQueue(t)
	q.exec("ALTER TABLE {logs} DROP INDEX idx_handler")
	q.add(job{}, do{})
	q.add(job{Handler: "other"}, do{})
	p := q.start()
	q.awaitEmpty()
	p.stop()
	q.lacks(p.log(), "the database")
	q.equal("warnings", strings.Count(p.log(), "profile cannot be read"), 1)
}

func TestRefusedReadIsReportedOnceAndWaitedOut(t *testing.T) {
	q := newQueue(t)
	var refusing atomic.Bool
	var refusals atomic.Int64
	refusing.Store(true)
	// Only the probe that follows a finished job names this index. It is sent to a schema that the account may not read.
	q.proxy().Judge(func() testbed.Rule {
		return func(packet []byte) testbed.Verdict {
			if refusing.Load() && bytes.Contains(packet, []byte("(idx_depends)")) {
				copy(packet, bytes.ReplaceAll(packet, []byte("`wp_queuety_jobs`"), []byte("mysql.`db`       ")))
				refusals.Add(1)
			}
			return testbed.Forward
		}
	})
	q.add(job{}, do{})
	p := q.start()
	p.awaitLog("the database refuses the pool's statements")
	waiting := q.add(job{}, do{})
	q.await("the statement to be tried again", func() bool { return refusals.Load() >= 5 })
	q.contains(p.get("/readyz"), "503")
	q.lacks(p.log(), "does not answer", "is back", "accepts")

	refusing.Store(false)
	q.awaitState(waiting, "completed 1")
	q.contains(p.log(), "command denied", "the database accepts the pool's statements again")
	q.equal("errors", strings.Count(p.log(), "refuses the pool's statements"), 1)
}
