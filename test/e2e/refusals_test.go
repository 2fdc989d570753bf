package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// ownAccount has the test's pools log in as a new account, named like its database, and returns that name.
func (q *queue) ownAccount(privileges, options string) string {
	name := q.db.Name
	q.exec(fmt.Sprintf("CREATE USER %[1]s %[2]s; GRANT %[3]s ON %[1]s.* TO %[1]s", name, options, privileges))
	q.with(fmt.Sprintf("QUEUETY_DSN=%[1]s@tcp(%[2]s)/%[1]s", name, q.db.Server.Address))
	return name
}

// doctorFinds checks that doctor has a finding with that result, whose text has the parts.
func (q *queue) doctorFinds(result string, parts ...string) {
	q.Helper()
	stdout, _, code := q.try("", "doctor", "--format=csv")
	var findings string
	for line := range strings.Lines(stdout) {
		if strings.Contains(line, ","+result+",") {
			findings += line
		}
	}
	q.contains(findings, parts...)
	q.equal("doctor has failed", code == 1, result == "fail")
}

func (p *pool) awaitUnready(cause string) {
	p.q.Helper()
	p.q.await("/readyz to name "+cause, func() bool {
		answer := p.get("/readyz")
		return strings.HasPrefix(answer, "503") && strings.Contains(answer, cause)
	})
}

// rewrite has the server get one text in place of another of the same length.
func (q *queue) rewrite(text, replacement string) {
	q.proxy().Judge(func() testbed.Rule {
		return func(packet []byte) testbed.Verdict {
			copy(packet, bytes.ReplaceAll(packet, []byte(text), []byte(replacement)))
			return testbed.Forward
		}
	})
}

func TestErrorTextIsMadeStorable(t *testing.T) {
	t.Parallel()
	for charset, want := range map[string]string{"utf8mb3": "café 語 \uFFFD", "latin1": "caf? ? ?"} {
		t.Run(charset, func(t *testing.T) {
			q := newQueue(t)
			for _, table := range []string{"{jobs}", "{logs}"} {
				q.exec("ALTER TABLE " + table + " CONVERT TO CHARACTER SET " + charset)
			}
			failing := q.addMany(2, job{MaxAttempts: 2}, do{Fault: "error", Error: []byte("café 語 😀")})
			q.add(job{}, do{})
			q.run("flush", "--workers=2", "--run=🚀")
			q.equal("rows", q.tally(), "completed 1 1; buried 2 2")
			q.equal("the error", q.query("SELECT error_message FROM {jobs} WHERE id = ?", failing[0]), "failed as scripted: "+want)
			q.equal("events", q.events(failing[0]), "started; failed; retried; started; buried")
		})
	}
}

func TestTablesNeedNotShareACollation(t *testing.T) {
	q := newQueue(t)
	q.exec("ALTER TABLE {jobs} CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci")
	q.add(job{}, do{})
	q.add(job{Queue: "paused"}, do{})
	q.run("pause", "PAUSED")
	q.contains(q.run("flush", "--queue=paused,default"), "1 completed", "1 paused or blocked")
	q.contains(q.run("status", "--format=csv"), "paused,1,0,")
}

func TestPoolThatCannotClaimSaysWhyUntilItCan(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct{ cause, mend string }{
		"privilege": {"UPDATE", "GRANT ALL ON %[1]s.* TO %[1]s"},
		"index":     {"idx_queue_claim", "ALTER TABLE {jobs} ADD KEY idx_queue_claim (queue, status, priority, id, available_at) /* %s */"},
		"prepared":  {"max_prepared_stmt_count", "SET GLOBAL max_prepared_stmt_count = DEFAULT /* %s */"},
	} {
		t.Run(name, func(t *testing.T) {
			var q *queue
			switch name {
			case "privilege":
				q = newQueue(t)
				q.ownAccount("SELECT, INSERT, DELETE, LOCK TABLES", "")
			case "index":
				q = newQueue(t)
				q.exec("ALTER TABLE {jobs} DROP KEY idx_queue_claim")
			default:
				q = queueOn(t, privateServer(t, "--max-prepared-stmt-count=0"))
			}
			id := q.add(job{}, do{})
			before := q.query("CHECKSUM TABLE {jobs}, {logs}, {pool_claims}, {pool_limits}")
			q.doctorFinds("fail", fault.cause)
			_, complaint, code := q.try("", "flush")
			q.equal("the exit status of a flush", code, 1)
			q.contains(complaint, fault.cause)
			q.equal("the tables", q.query("CHECKSUM TABLE {jobs}, {logs}, {pool_claims}, {pool_limits}"), before)

			p := q.start()
			p.awaitUnready(fault.cause)
			q.exec(fmt.Sprintf(fault.mend, q.db.Name))
			q.awaitState(id, "completed 1")
			p.awaitReadiness("200 ready")
			q.contains(q.run("doctor"), "a worker can claim")
		})
	}
}

func TestPoolIsUnreadyWhileClaimsFailForAnErrorThatMayPass(t *testing.T) {
	q := newQueue(t)
	q.exec("CREATE TRIGGER no_room BEFORE INSERT ON {pool_claims} FOR EACH ROW SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114, MESSAGE_TEXT = 'The table is full'")
	id := q.add(job{}, do{})
	p := q.start()
	p.awaitUnready("The table is full")
	q.exec("DROP TRIGGER no_room")
	q.awaitState(id, "completed 1")
	p.awaitReadiness("200 ready")
}

func TestDoctorChangesNothingAndFindsWhatAFirstStartWouldLack(t *testing.T) {
	q := newQueue(t)
	q.exec("DROP TABLE {pool_claims}, {pool_limits}, {pool_machines}, {pool_schema}")
	before := q.query("SHOW TABLES") + q.query("SHOW CREATE TABLE {logs}")
	q.contains(q.run("doctor"), "a worker can claim")
	q.equal("the tables", q.query("SHOW TABLES")+q.query("SHOW CREATE TABLE {logs}"), before)

	q.ownAccount("SELECT, INSERT, UPDATE, DELETE", "")
	q.doctorFinds("fail", "CREATE")
}

func TestDoctorFindsATableWithoutTransactions(t *testing.T) {
	q := newQueue(t)
	q.exec("ALTER TABLE {pool_claims} ENGINE = MyISAM")
	q.doctorFinds("fail", "InnoDB")
}

func TestRefusedWriteHoldsNoWorker(t *testing.T) {
	q := newQueue(t)
	unlogged, unsettled, plain := q.add(job{}, do{}), q.add(job{}, do{}), q.add(job{}, do{})
	const refuse = " THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not this one'; END IF"
	q.exec("CREATE TRIGGER no_log BEFORE INSERT ON {logs} FOR EACH ROW IF NEW.job_id = 1 AND NEW.event = 'completed'" + refuse)
	q.exec("CREATE TRIGGER no_end BEFORE UPDATE ON {jobs} FOR EACH ROW IF NEW.id = 2 AND NEW.status = 'completed'" + refuse)
	p := q.start()
	q.awaitEmpty()
	q.equal("rows", []string{q.state(unlogged), q.state(unsettled), q.state(plain)}, "[completed 1 buried 1 completed 1]")
	q.contains(q.lastError(unsettled), "DatabaseRefused", "not this one")
	q.contains(p.log(), "refused a job's log rows")
}

func TestResultOutlastsATableThatIsMissingForAWhile(t *testing.T) {
	q := newQueue(t)
	id := q.add(job{}, do{Gate: "go"})
	p := q.start()
	q.awaitStart(id, 1)
	q.exec("RENAME TABLE {jobs} TO aside")
	q.open("go")
	p.awaitMetric(`worker_exits_total{reason="result_unwritten"`, 1)
	p.awaitUnready("doesn't exist")
	q.exec("RENAME TABLE aside TO {jobs}")
	q.awaitEmpty()
	q.equal("the job and its runs", []any{q.state(id), q.events(id)}, "[completed 1 started; completed]")
}

func TestPoolLeavesTheSiteItsConnections(t *testing.T) {
	q := newQueue(t)
	account := q.ownAccount("ALL", "WITH MAX_USER_CONNECTIONS 12")
	q.with("QUEUETY_MAX_WORKERS=20")
	q.doctorFinds("fail", "max_user_connections=12")
	q.addMany(20, job{}, do{Gate: "go"})
	p := q.start()
	p.awaitLog("not enough connections for another worker")
	q.awaitStart(0, p.metric("workers_target"))
	q.awaitRows("1", "SELECT COUNT(*) <= 12 - 3 FROM information_schema.processlist WHERE user = ?", account)
	q.run("status")
	q.equal("failed starts", p.metric(`worker_exits_total{reason="boot_failed"`), 0)
	q.open("go")
	q.awaitEmpty()
}

func TestLoginThatCannotWorkEndsTheStartWithItsCause(t *testing.T) {
	q := newQueue(t)
	dsn := "QUEUETY_DSN=" + q.db.DSN(server.Address)
	q.refused(2, "ssl-mode", dsn+"?ssl-mode=REQUIRED")
	q.refused(2, "strict", dsn+"?strict=true")
	q.refused(1, "sslmode", dsn+"?sslmode=require")
	account := q.ownAccount("ALL", "")
	q.exec("ALTER USER " + account + " PASSWORD EXPIRE")
	_, complaint, code := q.try("")
	q.equal("an expired password", []any{code, strings.Count(complaint, "\n"), strings.Contains(strings.ToLower(complaint), "password")}, "[1 1 true]")
	q.exec("ALTER USER " + account + " IDENTIFIED BY '' ACCOUNT LOCK")
	q.refused(1, "locked")
}

func TestTiDBIsRefusedByName(t *testing.T) {
	q := newQueue(t)
	q.rewrite("VERSION()", "'-TiDB-v'")
	q.refused(1, "TiDB", "flush")
	q.doctorFinds("fail", "TiDB")
}

func TestDoctorWarnsOfGalera(t *testing.T) {
	q := newQueue(t)
	q.lacks(q.run("doctor"), "Galera")
	q.rewrite("'wsrep_on'", "'autocom%'") // a variable that is on
	q.doctorFinds("warn", "Galera")
}

func TestSnapshotConflictIsRetriedLikeADeadlock(t *testing.T) {
	if testbed.IsMySQL() {
		t.Skip("innodb_snapshot_isolation is MariaDB's")
	}
	q := queueOn(t, privateServer(t, "--innodb-snapshot-isolation=ON", "--log-bin", "--binlog-format=STATEMENT", "--server-id=1", "--innodb-flush-log-at-trx-commit=2"))
	q.addMany(300, job{Group: "g", GroupLimit: 6}, do{Sleep: time.Millisecond})
	pools := []*pool{q.start("--workers=4"), q.start("--workers=4")}
	q.awaitEmpty()
	q.equal("rows", q.tally(), "completed 1 300")
	for _, p := range pools {
		q.lacks(p.log(), "Error 1020")
	}
}
