package e2e

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

func TestStopSignalsLetRunningJobsFinish(t *testing.T) {
	t.Parallel()
	for name, send := range map[string]func(*pool){
		"TERM twice": func(p *pool) { p.Signal(syscall.SIGTERM); p.awaitLog("draining"); p.Signal(syscall.SIGTERM) },
		"QUIT":       func(p *pool) { p.Signal(syscall.SIGQUIT) },
		"INT":        func(p *pool) { p.Signal(syscall.SIGINT) },
		"the group":  func(p *pool) { p.q.kill(-p.pid(), syscall.SIGTERM) },
		"every child first": func(p *pool) {
			for _, pid := range append(p.children(), p.pid()) {
				p.q.kill(pid, syscall.SIGTERM)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			q := newQueue(t)
			q.add(job{}, do{Gate: "go"})
			q.add(job{Handler: "exec"}, do{Gate: "go"})
			q.addMany(5, job{}, do{})
			p := q.start("--workers=2")
			q.awaitStart(0, 2)
			send(p)
			p.awaitReadiness("503 draining")
			q.open("go")
			p.awaitExit(0)
			q.equal("rows", q.tally(), "pending 0 5; completed 1 2")
			q.equal("processes left", testbed.Marked(q.mark()), "[]")
		})
	}
}

func TestStopWhileChildrenAreBeingSpawned(t *testing.T) {
	q := newQueue(t)
	for round := range 5 {
		q.addMany(30, job{}, do{Sleep: 50 * time.Millisecond})
		p := q.start("--max-workers=12")
		q.await("children", func() bool { return len(p.children()) > 2*round })
		for _, pid := range append(p.children(), p.pid()) {
			_ = syscall.Kill(pid, syscall.SIGTERM)
		}
		p.awaitExit(0)
		q.equal("processes left", testbed.Marked(q.mark()), "[]")
	}
	q.equal("odd rows", q.query("SELECT COUNT(*) FROM {jobs} WHERE (status, attempts) NOT IN (('pending', 0), ('completed', 1))"), 0)
	q.equal("runs", len(q.ledger(script.Started, 0)), q.query("SELECT COUNT(*) FROM {jobs} WHERE status = 'completed'"))
}

func TestEndedJobsAreDeadBeforeTheirRowsAreReleased(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"timeout", "second INT"} {
		t.Run(way, func(t *testing.T) {
			q := newQueue(t)
			ids := []uint64{q.add(job{}, do{Gate: "go"}), q.add(job{}, do{Gate: "go", Deaf: true}), q.add(job{Handler: "exec"}, do{Gate: "go"})}
			p := q.start("--workers=3", map[string]string{"timeout": "--drain-timeout=200ms", "second INT": "--drain-timeout=1h"}[way])
			q.awaitStart(0, 3)
			// It takes each row the moment that it is released, and the ledger would show an overlap.
			q.start("--workers=3").awaitIdle(3)
			p.Signal(syscall.SIGINT)
			if p.awaitLog("draining"); way == "second INT" {
				p.Signal(syscall.SIGINT)
			}
			p.awaitExit(0)
			for _, id := range ids {
				q.equal("attempt", q.awaitStart(id, 2).Attempt, 1)
			}
			q.open("go")
			q.awaitEmpty()
			q.equal("rows", q.tally(), "completed 1 3")
		})
	}
}

func TestDrainCommandWaitsForJobsAndThePoolForItsSignal(t *testing.T) {
	q := newQueue(t)
	q.with("QUEUETY_CONTROL=" + q.path("control"))
	q.refused(1, "no pool answers", "drain")
	running := q.add(job{}, do{Gate: "go"})
	p := q.start()
	q.awaitStart(running, 1)
	info, err := os.Stat(q.path("control"))
	q.must(err)
	q.equal("the socket's mode", info.Mode().Perm(), os.FileMode(0o600))
	q.refused(1, "another pool is listening")

	hook := q.launch(q.command("drain"))
	p.awaitReadiness("503 draining")
	waiting := q.add(job{}, do{})
	q.equal("the hook has returned", hook.Gone(), false)
	q.open("go")
	hook.awaitExit(0)
	q.equal("the running job", q.state(running), "completed 1")
	q.run("drain")
	q.equal("liveness", p.get("/healthz"), "200 ok")
	p.stop()
	q.equal("the waiting job", q.state(waiting), "pending 0")
}

func TestDrainTimeoutCountsFromTheHook(t *testing.T) {
	q := newQueue(t)
	q.with("QUEUETY_CONTROL=" + q.path("control"))
	killed := q.start()
	killed.awaitIdle(1)
	killed.Signal(syscall.SIGKILL) // which leaves its socket behind
	q.awaitNoProcesses()
	id := q.add(job{}, do{Gate: "never"})
	p := q.start("--drain-timeout=0.2")
	q.awaitStart(id, 1)
	q.run("drain")
	q.equal("state", q.state(id), "pending 0")
	p.stop()
}

func TestChildrenOfAKilledParentSettleAndLeave(t *testing.T) {
	q := newQueue(t)
	q.addMany(10, job{}, do{Gate: "go"})
	p := q.start("--workers=3")
	q.awaitStart(0, 3)
	p.Signal(syscall.SIGKILL)
	<-p.Exited
	q.open("go")
	q.awaitNoProcesses()
	q.equal("rows", q.tally(), "pending 0 7; completed 1 3")
}

func TestLeakingJobIsEndedThoughItsParentIsDead(t *testing.T) {
	t.Parallel()
	// A Go handler that does not return ends with its process, so another pool settles it.
	for handler, cause := range map[string]string{"exec": "OutOfMemory", "go": "lease expired"} {
		t.Run(handler, func(t *testing.T) {
			q := newQueue(t)
			q.add(job{Handler: handler}, do{Gate: "go", KeepMB: 30})
			leak := q.add(job{Handler: handler, MaxAttempts: 1}, do{Gate: "go", Fault: "leak"})
			p := q.start("--workers=2", "--memory-limit=350MB", "--lease=4s")
			q.awaitStart(0, 2)
			p.Signal(syscall.SIGKILL)
			<-p.Exited
			q.open("go")
			q.awaitNoProcesses()
			q.start("--workers=1", "--lease=4s")
			q.awaitState(leak, "buried 1")
			q.contains(q.lastError(leak), cause)
			q.equal("rows", q.tally(), "completed 1 1; buried 1 1")
		})
	}
}
