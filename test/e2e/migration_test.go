package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// These tests run the binaries of each release, and then this version's on what they have left.

const (
	firstRelease  = "83a04bf" // it has no bundles, notes, unique keys, actions or events
	waitsForOlder = "taking no job until the older pools have stopped"
	// quickReports has a silent pool count as gone after 2.3 s.
	quickReports = "QUEUETY_REPORTING=100ms"
	poolVersions = "SELECT version FROM {pool_schema} ORDER BY version"
)

// migrateOnceTheOldHaveGone is for pools that were killed or frozen, and so have not said that they stopped.
func (q *queue) migrateOnceTheOldHaveGone() {
	q.Helper()
	q.await("the older pools to count as gone", func() bool {
		_, complaint, code := q.try("", "migrate")
		if code != 0 {
			q.contains(complaint, "an older pool still uses")
		}
		return code == 0
	})
}

func (p *pool) signalAll(signal syscall.Signal) {
	for _, pid := range slices.Concat([]int{p.pid()}, p.children()) {
		p.q.kill(pid, signal)
	}
}

// leaveBundle has the pool die in the middle of a bundle, and returns the job that had started.
func (q *queue) leaveBundle() (id uint64) {
	const inBundle = "SELECT COUNT(*) FROM {pool_claims} WHERE outcome = 'bundled' AND job_id BETWEEN ? AND ?"
	for round := range 20 {
		p := q.start("--queue=default", "--batch=8")
		id = q.addAmidQuickJobs(round, job{}, func() uint64 { return q.add(job{}, do{Fault: "kill-pool"}) })
		q.await("the pool to die", p.Gone)
		q.awaitNoProcesses()
		q.exec("UPDATE {jobs} SET payload = ? WHERE id = ?", "{}", id)
		if q.query(inBundle, id-1, id+1) == "3" {
			return id
		}
	}
	q.Fatal("the job is never in the middle of a bundle")
	return 0
}

func TestWhatAReleaseStoredOpensWhole(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		q := queueOfRelease(t, release)
		q.with(shortLease, quickReports, "QUEUETY_QUEUE=own,paused")
		limited := job{Queue: "own", Handler: "other", Payload: []byte(`{"__queuety_runtime":{"rate_limit":[1,3600]}}`)}
		done, buried := q.add(limited, do{}), q.add(job{Queue: "own", MaxAttempts: 1}, do{Fault: "error"})
		q.run("flush")

		// This job is given back once, and then loses its pool.
		orphan := q.add(job{Queue: "own", Group: "one", GroupLimit: 1}, do{Gate: "go"})
		p := q.start("--drain-timeout=0")
		q.awaitStart(orphan, 1)
		p.stop()
		p = q.start()
		q.awaitStart(orphan, 2)
		p.signalAll(syscall.SIGKILL)
		q.awaitNoProcesses()
		if release.Commit != firstRelease {
			q.leaveBundle()
		}
		q.keepAsFixture(release.Commit)
		q.run("pause", "paused")
		stored := q.run("inspect", fmt.Sprint(done), "--format=json")
		heldBack, paused := q.add(limited, do{}), q.add(job{Queue: "paused"}, do{})

		q.use(binaries)
		q.migrateOnceTheOldHaveGone()
		q.run("doctor")
		lost := missingFrom(q.flatJSON(q.run("inspect", fmt.Sprint(done), "--format=json"), true), q.flatJSON(stored, true))
		q.equal("what is lost of a job", lost, "[]")
		if release.Commit != firstRelease {
			q.equal("refunds", q.query("SELECT job_id, name, times FROM {pool_notes}"), fmt.Sprint(orphan, " 1 1"))
		}
		q.open("go")
		p = q.start("--queue=own,paused,default")
		q.awaitState(orphan, "completed 2")
		p.awaitMetric(`deferrals_total{reason="rate_limit"`, 1)
		q.awaitRows("0", "SELECT (SELECT COUNT(*) FROM {pool_claims}) + (SELECT COUNT(*) FROM {jobs} WHERE queue = 'default' AND status <> 'completed')")
		p.stop()
		q.equal("rows", []string{q.state(done), q.state(buried), q.state(heldBack), q.state(paused)}, "[completed 1 buried 1 pending 0 pending 0]")
		q.equal("jobs of the bundle that were charged for its pool's death",
			q.query("SELECT COUNT(*) FROM {jobs} WHERE queue = 'default' AND attempts > 1 AND id + 30 > (SELECT MAX(id) FROM {jobs})"), 0)
	})
}

func TestRollingUpdateFromARelease(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		q := queueOfRelease(t, release)
		q.with("QUEUETY_REPORTING=1s")
		first, second := q.start(), q.start()
		running := q.addMany(2, job{}, do{Gate: "go"})
		q.awaitStart(0, 2)
		q.awaitRows("2", "SELECT COUNT(*) FROM {pool_machines}")

		q.use(binaries)
		q.doctorFinds("warn", "an older pool still uses")
		q.refused(1, "an older pool still uses", "migrate")
		q.refused(1, "an older pool still uses", "flush")
		q.refused(1, "the pool's tables are at version 1", "retry", "1")
		newer := []*pool{q.start(), q.start()}
		for _, p := range newer {
			p.awaitLog(waitsForOlder)
			q.contains(p.log(), fmt.Sprint(":", first.pid()), fmt.Sprint(":", second.pid()))
			q.equal("readiness", p.get("/readyz"), "200 ready")
		}
		waiting := q.add(job{}, do{})
		first.Signal(syscall.SIGTERM)
		second.Signal(syscall.SIGTERM)
		second.awaitReadiness("503 draining")
		first.awaitReadiness("503 draining")
		q.equal("while the older pools drain", []any{q.state(waiting), q.query(poolVersions), len(newer[0].children())}, "[pending 0 1 0]")
		q.open("go")
		first.awaitExit(0)
		second.awaitExit(0)

		q.awaitEmpty()
		for _, p := range newer {
			p.awaitIdle(1)
			q.lacks(p.log(), `"level":"error"`)
		}
		q.equal("rows and runs", []any{q.tally(), len(q.ledger(script.Started, 0)), q.events(running[0])}, "[completed 1 3 3 started; completed]")
		q.equal("versions", q.query(poolVersions), 2)

		q.use(release.Binaries)
		for _, command := range [][]string{{}, {"migrate"}, {"recover"}} {
			q.refused(1, "upgrade queuety-pool", command...)
		}
	})
}

func TestMigrationDoesNotWaitForAPoolThatHasBeenDrained(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		if release.Commit == firstRelease {
			t.Skip("it reports no state")
		}
		q := queueOfRelease(t, release)
		old := q.start("QUEUETY_REPORTING=1s", "--control="+q.path("control"))
		old.awaitIdle(1)
		q.run("drain", "--control="+q.path("control"))
		q.use(binaries)
		q.start()
		q.awaitState(q.add(job{}, do{}), "completed 1")
		old.stop()
	})
}

func TestPoolWithAReleasedChildMigratesNothing(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		q := queueOfRelease(t, release)
		q.use(binaries)
		q.refused(1, rebuild, "flush", "--child="+release.Scripted())
		p := q.start("--child=" + release.Scripted())
		p.awaitLog(rebuild)
		q.contains(p.get("/readyz"), "503 the pool's tables are not migrated", rebuild)
		q.equal("versions", q.query(poolVersions), 1)
	})
}

func TestPoolSaysThatItsMigrationWaitsForATransaction(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		q := queueOfRelease(t, release)
		open, err := q.db.Begin()
		q.must(err)
		q.must(open.QueryRow(q.tables.Replace("SELECT COUNT(*) FROM {pool_claims}")).Scan(new(int)))
		q.use(binaries)
		p := q.start()
		p.awaitReadiness("503 the pool's tables are locked, as by a dump or an open transaction")
		q.must(open.Rollback())
		q.awaitState(q.add(job{}, do{}), "completed 1")
	})
}

func TestMigrationWaitsForAChildWhosePoolIsSilent(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		q := queueOfRelease(t, release)
		id := q.add(job{}, do{Gate: "go"})
		old := q.start(quickReports)
		q.awaitStart(id, 1)
		q.kill(old.pid(), syscall.SIGSTOP)
		q.use(binaries)
		q.start().awaitLog("a claim on a job has not expired")
		q.equal("versions", q.query(poolVersions), 1)

		q.open("go")
		q.kill(old.pid(), syscall.SIGCONT)
		old.stop()
		q.awaitRows("2", poolVersions)
		q.equal("the job", q.events(id), "started; completed")
	})
}

func TestPoolThatWasFrozenDuringTheMigrationTakesNoJob(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		q := queueOfRelease(t, release)
		q.with(shortLease, quickReports)
		held := q.add(job{}, do{Gate: "go"})
		old := q.start("--workers=2")
		q.awaitStart(held, 1)
		old.awaitMetric(`workers{state="idle"`, 1)
		old.signalAll(syscall.SIGSTOP)
		q.use(binaries)
		q.migrateOnceTheOldHaveGone()

		later := q.add(job{}, do{})
		old.signalAll(syscall.SIGCONT)
		q.await("the old pool to fail at a claim", func() bool {
			return strings.Contains(old.log(), "'slot' doesn't have a default value") || strings.Contains(old.get("/readyz"), "slot")
		})
		q.equal("the later job", []any{q.state(later), len(q.ledger(script.Started, later))}, "[pending 0 0]")

		q.start()
		q.awaitStart(held, 2) // the ledger would show if the first run had not ended
		q.open("go")
		q.awaitEmpty()
		q.equal("rows", q.query("SELECT DISTINCT status FROM {jobs}"), "completed")
	})
}

func TestPoolThatMayNotMigrateNamesTheCommandAndLeavesTheOlderPoolsAlone(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		q := queueOfRelease(t, release)
		old := q.start(quickReports)
		old.awaitIdle(1)
		q.use(binaries)
		before := q.definitions()
		account := q.ownAccount("SELECT, INSERT, UPDATE, DELETE", "")
		for _, lacking := range []string{"CREATE", "ALTER"} {
			q.doctorFinds("fail", lacking+" command denied", "queuety-pool migrate")
			q.refused(1, "run `queuety-pool migrate`")
			q.equal("the tables", q.definitions()+q.query(poolVersions), before+"1")
			q.exec(fmt.Sprintf("GRANT %s ON %s.* TO %[2]s", lacking, account))
		}
		old.stop()
		q.migrateOnceTheOldHaveGone() // those two are enough

		q.exec(fmt.Sprintf("REVOKE CREATE, ALTER ON %[1]s.* FROM %[1]s", account))
		q.add(job{}, do{})
		q.contains(q.run("flush"), "1 completed")
	})
}

const dispatchesUnique = `package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"

	_ "github.com/go-sql-driver/mysql"

	"github.com/queuety-pool/queuety-pool/store"
)

func main() {
	db, _ := sql.Open("mysql", os.Args[1])
	fmt.Print(store.Dispatch(context.Background(), db, store.DefaultTable, store.Job{Handler: "go", Payload: []byte("{}"), UniqueKey: "one"}))
}
`

func TestDispatchAddsAJobToTheTablesOfARelease(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		q := queueOfRelease(t, release)
		q.use(binaries)
		q.equal("its id", strings.TrimSpace(q.run("dispatch", "go", "--payload={}")), 1)
		q.equal("versions", q.query(poolVersions), 1)
		q.contains(q.run("flush"), "1 completed")
	})
}

func TestProgramThatWasBuiltWithAReleaseStillDispatchesUniqueJobs(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		if release.Commit == firstRelease {
			t.Skip("it has no unique keys")
		}
		q := queueOfRelease(t, release)
		program := q.buildAgainst(release.Source, dispatchesUnique)
		dispatch := func() string {
			printed, err := testbed.Command(program, q.db.DSN(server.Address)).CombinedOutput()
			q.must(err)
			return string(printed)
		}
		q.equal("before", dispatch(), "1 <nil>")
		q.use(binaries)
		q.run("migrate")
		q.equal("while the job waits", []any{dispatch(), q.add(job{UniqueKey: "one"}, do{})}, "[1 <nil> 1]")
		q.contains(q.run("flush"), "1 completed")
		q.equal("once it has run", dispatch(), fmt.Sprint(q.add(job{UniqueKey: "one"}, do{}), " <nil>"))
		q.equal("rows", q.tally(), "pending 0 1; completed 1 1")
	})
}
