package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

const cancelledRow = "SELECT status, attempts, error_message FROM {jobs} WHERE id = ?"

func TestCancelEndsEveryKindOfRunOnWhicheverPool(t *testing.T) {
	q := newQueue(t)
	q.shell("tree", "echo at work; setsid sleep 600 & echo $! > stray; sleep 600")
	polite, deaf := q.add(job{}, do{Gate: "never", Print: "at work"}), q.add(job{}, do{Gate: "never", Print: "at work", Deaf: true})
	tree := q.add(job{Handler: "tree"}, do{})
	bystander := q.add(job{}, do{Gate: "go"})
	first, second := q.start("--workers=2"), q.start("--workers=2")
	q.awaitStart(0, 3)
	deafWorker, stray := q.awaitStart(deaf, 1).PID, q.awaitPID("stray")
	waiting := q.add(job{Queue: "other"}, do{})

	q.equal("what it says", q.run("cancel", fmt.Sprint(polite, ", #", deaf), fmt.Sprint(tree, "\r\n", waiting, " ", waiting)),
		"Job 1 cancelled.\nJob 2 cancelled.\nJob 3 cancelled.\nJob 5 cancelled.\n")
	q.equal("ends of the context", len(q.ledger(script.Cancelled, polite)), 1)
	q.equal("alive", fmt.Sprint(testbed.Alive(deafWorker), testbed.Alive(stray)), "false false")
	for _, id := range []uint64{polite, deaf, tree} {
		q.equal("the row", q.query(cancelledRow, id), "buried 1 Cancelled by an operator")
		q.equal("the log", q.events(id), "started; buried")
		q.equal("what is kept of the run", q.query(`SELECT JSON_UNQUOTE(JSON_EXTRACT(context, '$.output')) LIKE 'at work%',
			JSON_EXTRACT(context, '$.machine') IS NOT NULL, duration_ms > 0 FROM {logs} WHERE job_id = ? AND event = 'buried'`, id), "1 1 1")
	}
	q.equal("the one that was waiting", q.query(cancelledRow, waiting), "buried 0 Cancelled by an operator")
	q.await("the pools to count them", func() bool {
		const series = `jobs_total{outcome="cancelled"`
		return first.metric(series)+second.metric(series) == 3
	})
	q.lacks(first.log()+second.log(), "result refused")
	q.equal("failures in stats", q.run("stats", "--format=csv"), "handler,completed,failed,p50_ms,p95_ms,peak_kb,wait_s,estimated\n")

	q.open("go")
	q.awaitState(bystander, "completed 1")
	q.refused(1, "has completed", "cancel", fmt.Sprint(bystander))
	q.refused(1, "buried already", "cancel", fmt.Sprint(polite))
	q.open("never")
	q.run("retry", fmt.Sprint(polite))
	q.awaitState(polite, "completed 2")
}

func TestCancelEndsTheJobThatADrainWaitsForEvenAfterABury(t *testing.T) {
	q := newQueue(t)
	q.add(job{}, do{Gate: "never"})
	p := q.start()
	q.awaitStart(1, 1)
	p.Signal(syscall.SIGTERM)
	p.awaitLog("draining")
	q.run("bury", "1")
	q.run("cancel", "1")
	p.awaitExit(0)
	q.equal("the row", q.query(cancelledRow, 1), "buried 1 Cancelled by an operator")
}

func TestCancelOfADeadPoolsJobSaysSoAndKeepsItFromRunningAgain(t *testing.T) {
	q := newQueue(t)
	q.with(shortLease)
	q.add(job{}, do{Gate: "never"})
	q.start()
	q.awaitStart(1, 1)
	testbed.KillMarked(q.mark())
	q.refused(1, "no pool has ended its run", "cancel", "1")
	q.start()
	q.awaitEmpty()
	q.equal("the row", q.query(cancelledRow, 1), "buried 1 Cancelled by an operator")
}

func TestOneRefusedIdStopsNoOther(t *testing.T) {
	q := newQueue(t)
	q.add(job{DependsOn: q.add(job{}, do{})}, do{})
	q.addMany(2, job{}, do{})
	q.refused(2, `"x"`, "delete", "3", "x")
	q.equal("after a bad id", q.tally(), "pending 0 4")
	said, complaints, code := q.try("", "delete", "1", "3", "99")
	q.equal("the answer", fmt.Sprint(code, " ", said), "1 Job 3 deleted.\n")
	q.contains(complaints, "job 2 depends on job 1", "job 99 does not exist")
	q.contains(q.run("bury", "1"), "stay pending until you retry these, or cancel those too: 2.")
	_, warning, _ := q.try("", "pause", "actions")
	q.contains(warning, "to pause Action Scheduler's jobs, give --source=actions")
	q.run("delete", "1", "2")
	q.equal("left", q.query("SELECT id FROM {jobs}"), 4)
}

func TestCancelOfManyMembersStopsWhenNothingTellsTheirBatch(t *testing.T) {
	q := newQueue(t)
	q.must(q.db.Fill(2000, "handler, payload, batch_id", "'go', '{}', 1"))
	q.refused(1, "nothing is telling them", "cancel", strings.ReplaceAll(q.query("SELECT id FROM {jobs}"), ";", ""))
	q.equal("jobs", q.tally(), "pending 0 500; buried 0 1500")
	q.run("retry-buried")
	q.equal("notices after a retry", q.query("SELECT COUNT(*) FROM {pool_claims}"), 0)
}

func TestJobOfThePluginsOwnWorkerIsRefusedForThatReason(t *testing.T) {
	q := newQueue(t)
	q.exec("INSERT INTO {jobs} (handler, payload, status, attempts, reserved_at) VALUES ('php', '{}', 'processing', 1, NOW())")
	for _, command := range []string{"cancel", "bury", "delete", "retry"} {
		q.refused(1, "one of the plugin's own workers", command, "1")
	}
}
