package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// enter makes a container's view of the system, drops to nobody and becomes its arguments, as PID 1.
const enter = `set -e
mount --make-rprivate /
mount -t proc proc /proc
mount --bind "$LEDGER_DIR" "$LEDGER_DIR"
mount -o remount,bind,ro /
cd "$LEDGER_DIR"
! touch /probe 2>/dev/null
[ -z "$AS_NOBODY" ] || exec setpriv --reuid=65534 --regid=65534 --clear-groups --no-new-privs "$@"
exec "$@"`

// startPod starts a pool as PID 1 of its own namespace, on a read-only root with one writable directory.
func (q *queue) startPod(words ...string) *pool {
	q.Helper()
	q.must(os.Chmod(q.dir, 0o777))
	cmd := q.command(append(words, "QUEUETY_LISTEN=127.0.0.1:0")...)
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", enter, "sh"}, cmd.Args...)
	cmd.SysProcAttr.Cloneflags, cmd.SysProcAttr.Pdeathsig = syscall.CLONE_NEWPID|syscall.CLONE_NEWNS, 0
	if os.Geteuid() == 0 {
		cmd.Env = append(cmd.Env, "AS_NOBODY=1")
	} else {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return q.launch(cmd)
}

func TestAsPID1ItReapsOrphans(t *testing.T) {
	q := newQueue(t)
	q.shell("orphans", `for code in 0 1 3 137; do setsid bash -c "(sleep 0.05; exit $code) &"; done; sleep 0.$((QUEUETY_JOB_ID % 2))`)
	q.addMany(10, job{Handler: "orphans"}, do{})
	q.add(job{Handler: "exec"}, do{Gate: "go"})
	p := q.startPod("--workers=2")
	q.awaitStart(11, 1)
	q.open("go")
	q.awaitEmpty()
	q.await("only the pool and its two children, and no zombie", func() bool {
		children := p.children()
		return len(children) == 2 && len(testbed.Children(children[0]))+len(testbed.Children(children[1])) == 0
	})
	q.equal("exits", p.metric("worker_exits_total"), 0)
	q.contains(p.log(), `:1","queues"`)
	q.equal("rows", q.tally(), "completed 1 11")
	p.Signal(syscall.SIGQUIT)
	p.awaitExit(0)
}

func TestRollingReplacementUnderLoadChargesNothing(t *testing.T) {
	q := newQueue(t)
	const grace = 20 * time.Second
	pod := func(n int) *pool {
		p := q.startPod("--min-workers=2", "--max-workers=3", "--drain-timeout=1s", "--control="+q.path(fmt.Sprint("control", n)),
			script.PoolVariable+"="+strconv.Itoa(n), script.MaxVariable+"=3")
		p.awaitReadiness("200 ready")
		return p
	}
	// Some jobs outlast every drain timeout.
	q.addMany(2, job{}, do{Gate: "go"})
	q.add(job{Handler: "exec"}, do{Gate: "go"})
	q.must(q.db.Fill(600, "handler, payload", "IF(i % 10, 'go', 'exec'), ?", string(do{Sleep: 60 * time.Millisecond}.JSON())))
	old := []*pool{pod(0), pod(1), pod(2)}
	for n, p := range old {
		pod(3 + n)
		kill := time.AfterFunc(grace, func() { p.Signal(syscall.SIGKILL) })
		q.run("drain", "--control="+q.path(fmt.Sprint("control", n)))
		p.stop()
		kill.Stop()
	}
	q.open("go")
	q.awaitEmpty()
	q.equal("rows", q.tally(), "completed 1 603")
	q.equal("runs to the end", len(q.ledger(script.Ended, 0)), 603)
	q.equal("long jobs were handed over", len(q.startOrder()) > 603, true)
	q.equal("a new pod took work", slices.ContainsFunc(q.ledger(script.Ended, 0), func(e script.Entry) bool { return e.Pool == "3" }), true)
}

func TestRestartedPodKeepsItsWorkAndContainersAreToldApart(t *testing.T) {
	q := newQueue(t)
	for _, name := range []string{"default", "mail", "default"} {
		q.addMany(3, job{Queue: name}, do{})
		q.startPod("flush", "--queue="+name).awaitExit(0)
	}
	machines := q.fleet()
	q.equal("rows", len(machines), 2)
	q.equal("names", machines[0].Machine, machines[1].Machine)
	q.equal("work", fmt.Sprint(machines[0].Queues, machines[0].Jobs, machines[1].Queues, machines[1].Jobs), "default6mail3")
}

func TestMetricsAreAllOursAndSayWhatHappened(t *testing.T) {
	q := newQueue(t)
	q.add(job{Queue: "DEFAULT"}, do{})
	q.add(job{MaxAttempts: 2}, do{Fault: "error"})
	q.add(job{}, do{Gate: "never"})
	q.addMany(4, job{}, do{})
	q.exec("UPDATE {jobs} SET available_at = NOW() - INTERVAL 100 SECOND, priority = IF(id < 3, 1, 0)")
	q.exec("UPDATE {jobs} SET available_at = NOW() + INTERVAL 1 HOUR WHERE id > 2")
	p := q.start()
	q.awaitState(2, "buried 2")
	q.exec("UPDATE {jobs} SET available_at = NOW() - INTERVAL 100 SECOND WHERE id > 2")
	q.awaitStart(3, 1)
	q.await("the backlog", func() bool { return p.metric("backlog_claimable") == 4 })
	metrics := p.get("/metrics")
	q.contains(metrics, `jobs_total{outcome="buried",queue="default"} 1`, `jobs_total{outcome="completed",queue="default"} 1`,
		`jobs_total{outcome="retried",queue="default"} 1`, `workers{state="busy"} 1`, "workers_target 1", "memory_headroom_bytes",
		`job_duration_seconds_count{queue="default"} 3`, `job_wait_seconds_bucket{queue="default",le="60"} 1`, "database_errors_total 0")
	q.equal("the oldest", p.metric("backlog_oldest_seconds") >= 100, true)
	for line := range strings.Lines(strings.TrimPrefix(metrics, "200 ")) {
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "queuety_") {
			t.Errorf("a foreign metric: %s", line)
		}
	}
}

func TestDoctorSaysWhatToDo(t *testing.T) {
	q := newQueue(t)
	report := strings.Join(strings.Fields(q.run("doctor", "--max-workers=6", "QUEUETY_LEASE=10", "--memory-limit=300")), " ")
	q.contains(report, "QUEUETY_MAX_WORKERS 6 flag", "QUEUETY_LEASE 10 variable", "QUEUETY_DSN (hidden)", "database ok", "child ok", "memory warn", "raise the limit")
	q.exec("DROP TABLE {logs}")
	stdout, _, code := q.try("", "doctor", "--child=/bin/true")
	q.equal("exit status", code, 1)
	q.contains(stdout, "queuety-pool migrate", "build it with worker.Main")
}
