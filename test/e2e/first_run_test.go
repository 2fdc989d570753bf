package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestADSNMayBeGivenAsHostsGiveIt(t *testing.T) {
	private, certificate := tlsServer(t)
	q := queueOn(t, private)
	q.exec("ALTER USER " + testbed.User + " REQUIRE SSL")
	url := fmt.Sprintf("QUEUETY_DSN=mysql://%s:%s@%s/%s", testbed.User, testbed.Password, private.Address, q.db.Name)
	q.refused(1, "Access denied", "status", url)
	q.refused(1, "certificate", "status", url+"?ssl-mode=VERIFY_IDENTITY")
	q.run("status", url+"?ssl-mode=VERIFY_IDENTITY", "SSL_CERT_FILE="+certificate)
	q.add(job{}, do{})
	q.contains(q.run("flush", url+"?ssl-mode=REQUIRED&reconnect=true"), "1 completed")
}

func TestANearMissIsNamed(t *testing.T) {
	q := newQueue(t)
	for meant, words := range map[string][]string{
		"status":        {"statsu"},
		"list":          {"LIST", "--format=json"},
		"install":       {"companion", "instal"},
		"--max-workers": {"--max-worker=3"},
		"--min-workers": {"doctor", "-min-workers=3"},
		"--format":      {"status", "--fromat", "json"},
	} {
		q.refused(2, "did you mean "+meant+"?", words...)
	}
	q.refused(2, `unknown command "sing"; see`, "sing")

	_, warnings, code := q.try("", "status", "QUEUETY_QUEUES=mail", "QUEUTY_MAX_WORKERS=2",
		"QUEUETY_DB_USER=a", "QUEUETY_PORT=1", "QUEUETY_TABLE_LOCKS=a", "QUEUE_URL=a", "QUEUETY_JOB_ID=1", "QUEUETY_LEASES=")
	q.contains(warnings, "QUEUETY_QUEUES has no effect; did you mean QUEUETY_QUEUE?", "QUEUTY_MAX_WORKERS has no effect; did you mean QUEUETY_MAX_WORKERS?")
	q.equal("warnings, and the status", fmt.Sprint(strings.Count(warnings, "\n"), code), "2 0")
}

func (q *queue) steps(words ...string) string {
	var report struct{ Steps []struct{ What, Lines any } }
	q.runJSON(&report, append(words, "doctor")...)
	return fmt.Sprint(report.Steps)
}

func TestDoctorChecksThePoolThatRunsBesideIt(t *testing.T) {
	q := newQueue(t)
	q.contains(q.steps("--max-workers=3", "--run=a b"), "cd "+q.dir+" && ", "QUEUETY_DSN=YOUR-DSN ", "queuety-pool --max-workers=3 --run='a b'")

	q.with("QUEUETY_CONTROL=" + q.path("control"))
	p := q.start("--workers=5", "--default=lease=45", "--queue=a", "--queue=b", "--dsn="+q.db.DSN(server.Address))
	p.awaitLog("pool started")
	q.contains(strings.Join(strings.Fields(q.run("doctor")), " "), "5 workers need", "QUEUETY_LEASE 45 --default", "QUEUETY_QUEUE a,b flag", "nothing is left to do")
	q.contains(q.finding("memory", "--max-workers=2"), "2 workers need")
	q.contains(q.steps("--max-workers=2"), "Restart the pool with the flags that you gave doctor. [--max-workers=2]")

	report, _, _ := q.try("", "doctor", "--child=/nonexistent")
	_, steps, _ := strings.Cut(report, "Next steps")
	q.equal("the steps after a failure", steps, "\n\n1. Mend what has failed, and run doctor again.\n")
}
