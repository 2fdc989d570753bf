package e2e

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/store"
	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestBadInputGetsOneLineThatNamesTheCause(t *testing.T) {
	q := newQueue(t)
	dsn := q.db.DSN(server.Address)
	for cause, words := range map[string][]string{
		"contradict":                    {"--workers=2", "--max-workers=3"},
		"needs --max-workers":           {"--min-workers=2"},
		"--workers is \"many\"":         {"--workers=many"},
		"the variable QUEUETY_LEASE":    {"QUEUETY_LEASE=soon"},
		"unknown flag":                  {"--wrokers=2"},
		"unknown command":               {"statistics"},
		"no site and no handlers":       {"QUEUETY_CHILD=", "QUEUETY_HANDLERS="},
		"no database":                   {"QUEUETY_DSN="},
		"--child: /nonexistent":         {"--child=/nonexistent"},
		"not a WordPress root":          {"--path=/"},
		"--dsn is malformed":            {"--dsn=postgres://u:" + testbed.Password + "@host/db"},
		"--dsn-file":                    {"--dsn-file=/nonexistent"},
		"--format":                      {"status", "--format=xml"},
		"usage: queuety-pool retry ID":  {"retry"},
		"the job's id":                  {"inspect", "seven"},
		"not JSON":                      {"dispatch", "go", "--payload={a"},
		"the limit is 255":              {"dispatch", strings.Repeat("h", 256)},
		"priority is 4":                 {"dispatch", "go", "--priority=4"},
		"a limit needs a group":         {"dispatch", "go", "--limit=2"},
		"job 9, which does not exist":   {"dispatch", "go", "--depends-on=9"},
		"drain needs --control":         {"drain"},
		"--older-than is \"yesterday\"": {"purge", "--older-than=yesterday"},
	} {
		q.refused(2, cause, words...)
	}
	for _, command := range []string{"work", "status"} {
		q.refused(1, "Access denied", command, "--dsn="+strings.Replace(dsn, testbed.Password, "wrong", 1))
		q.refused(1, "run `queuety-pool migrate`", command, "--db-prefix=other_")
	}
	for _, command := range []string{"inspect", "retry", "bury", "delete"} {
		q.refused(1, "job 9 does not exist", command, "9")
	}
	q.equal("jobs", q.tally(), "")
	q.exec("INSERT INTO {pool_schema} VALUES (99)")
	q.refused(1, "upgrade queuety-pool")
}

func TestMigrateNamesTablesAsThePluginDoes(t *testing.T) {
	t.Parallel()
	q := emptyQueue(t, server)
	q.with("--dsn-file="+q.write("dsn", "\uFEFF "+q.db.DSN(server.Address)+"\r\n\r\n"), "--db-prefix=my_", "QUEUETY_TABLE_PREFIX=q", "QUEUETY_TABLE_JOBS=tasks")
	q.run("migrate")
	q.run("dispatch", "hello")
	q.run("migrate")
	q.equal("tables", q.query("SHOW TABLES"), "my_q_logs; my_q_pool_claims; my_q_pool_leases; my_q_pool_limits; my_q_pool_machines; my_q_pool_notes; my_q_pool_pauses; my_q_pool_receivers; my_q_pool_schema; my_q_queue_states; my_q_webhooks; my_q_workflows; my_tasks; my_tasks_pool_keys; my_tasks_pool_schedules")
	q.shell("hello", "true")
	q.contains(q.run("flush", "--handlers=handlers"), "1 completed")
}

func TestMigrateBringsBackAPoolTableThatWasDropped(t *testing.T) {
	q := newQueue(t)
	q.run("migrate")
	before := q.query("SHOW TABLES")
	q.exec("DROP TABLE {pool_claims}, {pool_keys}, {pool_limits}, {pool_machines}")
	q.run("migrate")
	q.equal("tables", q.query("SHOW TABLES"), before)
}

func TestDispatchTakesFlagsAndJSONLines(t *testing.T) {
	q := newQueue(t)
	const columns = `SELECT handler, queue, payload, priority, max_attempts, depends_on, concurrency_group, concurrency_limit, cost_units,
		TIMESTAMPDIFF(SECOND, created_at, available_at) FROM {jobs} WHERE id = ?`
	q.equal("id", q.run("dispatch", " a "), "1\n")
	q.equal("defaults", q.query(columns, 1), "a default [] 0 3 NULL NULL NULL 1 0")
	q.run("dispatch", "b", `--payload={"x": 1.0}`, "--queue=mail", "--priority=High", "--delay=2m", "--attempts=5", "--depends-on=1", "--group=g", "--limit=2", "--cost=0")
	want := `b mail {"x": 1.0} 2 5 1 g 2 0 120`
	q.equal("flags", q.query(columns, 2), want)

	line := `{"handler":"b","payload":{"x": 1.0},"Priority":2,"delay":"120","attempts":5.0,"depends_on":1,"group":"g","limit":2,"cost":0}`
	ids, _, _ := q.try("\uFEFF"+line+"\r\n\r\n  "+line, "dispatch", "--queue=mail")
	q.equal("ids", ids, "3\n4\n")
	q.equal("lines", q.query(columns, 4), want)
	for bad, cause := range map[string]string{`{"handler":`: "not JSON", `{"handler":"b","dely":1}`: "unknown key", `{}`: "name is empty", `[1]`: "one JSON object"} {
		_, complaint, code := q.try(line+"\n\n"+bad+"\n"+line, "dispatch")
		q.equal("exit status", code, 2)
		q.contains(complaint, "nothing was dispatched: line 3", cause)
	}
	q.equal("jobs", q.tally(), "pending 0 4")
}

func TestDispatchFollowsItsTransaction(t *testing.T) {
	q := newQueue(t)
	for _, commit := range []bool{false, true} {
		tx, err := q.db.Begin()
		q.must(err)
		_, err = tx.Exec("SET time_zone = '+09:00'")
		q.must(err)
		_, err = store.Dispatch(context.Background(), tx, store.DefaultTable, job{Handler: "noop"})
		q.must(err)
		if commit {
			q.must(tx.Commit())
		} else {
			q.must(tx.Rollback())
		}
	}
	q.contains(q.run("flush"), "Flushed 1 jobs", "Left 0 pending")
}

func TestStatusAndList(t *testing.T) {
	q := newQueue(t)
	q.add(job{}, do{})
	q.add(job{MaxAttempts: 1}, do{Fault: "error"})
	q.run("flush")
	q.add(job{DependsOn: q.add(job{Delay: time.Hour}, do{})}, do{})
	q.exec("UPDATE {jobs} SET available_at = NOW() - INTERVAL 1 HOUR WHERE id = ?", q.add(job{}, do{}))
	q.add(job{Queue: "mail"}, do{})
	q.run("pause", "mail")
	var queues []report.QueueStatus
	q.runJSON(&queues, "status")
	q.equal("oldest", *queues[0].OldestS/100, 36)
	queues[0].OldestS = nil
	q.equal("status", queues, []report.QueueStatus{
		{Queue: "default", Pending: 3, Claimable: 1, Delayed: 1, Completed: 1, Buried: 1, Source: "queuety"},
		{Queue: "mail", Pending: 1, Paused: true, Source: "queuety"},
	})
	var jobs []struct{ ID int }
	q.runJSON(&jobs, "list", "--status=Pending", "--queue=default", "--limit=2")
	q.equal("list", jobs, "[{5} {4}]")
}

func TestNoCommandMakesARunningJobRunTwice(t *testing.T) {
	q := newQueue(t)
	id := q.add(job{}, do{Gate: "go"})
	p := q.start("--workers=2")
	q.awaitStart(id, 1)
	q.refused(1, "is running", "retry", "1")
	q.refused(1, "is running", "delete", "1")
	q.run("bury", "1")
	q.refused(1, "is running", "retry", "1")
	q.contains(q.run("retry-buried"), "Queued 1")
	q.awaitState(q.add(job{}, do{}), "completed 1")
	q.open("go")
	p.awaitLog("result refused")
	q.awaitState(id, "completed 2")
	q.run("retry", "1")
	q.awaitState(id, "completed 3")
	q.run("delete", "1")
	q.equal("the deleted job", q.state(id), "")
}

func TestPurgeStrandsNoDependant(t *testing.T) {
	q := newQueue(t)
	q.must(q.db.Fill(1300, "handler, payload, status, completed_at", "'go', '{}', 'completed', NOW() - INTERVAL IF(i < 1200, 8, 2) DAY"))
	dependant := q.add(job{DependsOn: 700}, do{})
	q.refused(1, "depends on job 700", "delete", "700")
	q.contains(q.run("purge"), "Purged 1199", "kept 1")
	q.contains(q.run("purge", "--older-than=1"), "Purged 100 ")
	q.run("flush")
	q.equal("the dependant", q.state(dependant), "completed 1")
}

func TestProgressBarsShowOnATerminalOnly(t *testing.T) {
	q := newQueue(t)
	q.addMany(5, job{}, do{})
	for command, bar := range map[string]string{"flush": "flushing", "purge --older-than=0": "purging"} {
		cmd := q.command()
		cmd.Path, cmd.Args = "/usr/bin/script", []string{"script", "-qec", binaries.Pool() + " " + command, os.DevNull}
		shown, err := cmd.Output()
		q.must(err)
		q.contains(string(shown), bar)
		_, piped, _ := q.try("", strings.Fields(command)...)
		q.lacks(piped, bar)
	}
}
