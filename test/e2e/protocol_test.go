package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const rebuild = "rebuild the worker program"

// refusesChild checks all that an operator is told of a worker program of another protocol.
func (q *queue) refusesChild(child string) {
	q.Helper()
	child = "--child=" + child
	p := q.start(child)
	p.awaitMetric(`worker_exits_total{reason="boot_failed"`, 2)
	q.contains(p.get("/readyz"), "503 workers fail to start", rebuild)
	p.stop()
	q.equal("lines of the log that say why", strings.Count(p.log(), rebuild), 1)
	q.lacks(p.log(), "worker ready")

	_, complaint, flushCode := q.try("", "flush", child)
	report, _, doctorCode := q.try("", "doctor", child)
	q.equal("the exit statuses of flush and doctor", []int{flushCode, doctorCode}, "[1 1]")
	q.contains(complaint, rebuild)
	q.contains(report, rebuild)
}

func TestReleasedChildGetsNoJob(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		q := queueOn(t, server)
		id := q.add(job{}, do{})
		q.refusesChild(release.Scripted())
		q.equal("the job", q.state(id), "pending 0")
	})
}

func TestFlushWithoutJobsReportsAWorkerThatIsSlowToFail(t *testing.T) {
	q := newQueue(t)
	q.with("--child=" + q.write("child", "#!/bin/sh\nsleep 1; echo 'no such library' >&2; exit 1"))
	_, complaint, code := q.try("", "flush")
	q.equal("the exit status", code, 1)
	q.contains(complaint, "a worker failed to start")
}

func TestChildClaimsNoJobUnderAReleasedPool(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		q := queueOfRelease(t, release)
		id := q.add(job{}, do{})
		p := q.start("--child=" + binaries.Scripted())
		p.awaitMetric(`worker_exits_total{reason="boot_failed"`, 2)
		q.contains(p.log(), "the pool has no protocol number", rebuild)
		q.contains(p.get("/readyz"), "503")
		p.stop()
		q.equal("the job", q.state(id), "pending 0")
	})
}

func TestChildThatSaysItIsReadyInAnotherProtocolGetsNoJob(t *testing.T) {
	for name, protocol := range map[string]wire.Protocol{"none": wire.NoProtocol, "later": wire.Current + 1} {
		t.Run(name, func(t *testing.T) {
			q := newQueue(t)
			id := q.add(job{}, do{})
			q.refusesChild(q.write("child", fmt.Sprintf(`#!/bin/sh
[ "$%s" ] || { echo 'a worker of queuety-pool'; echo '%s'; exit 2; }
echo '{"ready":{"protocol":%d,"memory":"of another type"}}' >&3
exec cat <&3 >> "$LEDGER_DIR/sent"`, wire.Marker, protocol.Line(), protocol)))
			q.contains(q.pools[0].log(), "the worker program has "+protocol.String())
			q.lacks(q.read("sent"), "offer")
			q.equal("the job", q.state(id), "pending 0")
		})
	}
}

// refusalOf starts a child as a pool would, sends it the start, and returns why it will not work for that pool.
func (q *queue) refusalOf(start string) string {
	q.Helper()
	sockets, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	q.must(err)
	ours, theirs := os.NewFile(uintptr(sockets[0]), "child"), os.NewFile(uintptr(sockets[1]), "pool")
	defer func() { _ = ours.Close() }()
	_, err = fmt.Fprintf(ours, `{"start":%s}`+"\n", start)
	q.must(err)
	child := testbed.Command(binaries.Scripted())
	child.Env, child.ExtraFiles = append(os.Environ(), q.mark(), wire.Marker+"=1"), []*os.File{theirs}
	q.must(child.Run())
	q.must(theirs.Close())
	answer, err := wire.NewDecoder[wire.Up](ours).Next()
	q.must(err)
	q.equal("whether it is a mismatch", answer.Mismatch, true)
	return answer.BootFailed
}

func TestChildRefusesAPoolOfALaterProtocol(t *testing.T) {
	q := newQueue(t)
	later := wire.Current + 1
	refusal := q.refusalOf(fmt.Sprintf(`{"Policy":"of another type","protocol":%d}`, later))
	q.contains(refusal, "the pool has "+later.String(), rebuild)
}

func TestChildRefusesAPoolWithASourceThatItLacks(t *testing.T) {
	q := newQueue(t)
	refusal := q.refusalOf(fmt.Sprintf(`{"protocol":%d,"sources":["cron","tides"]}`, wire.Current))
	q.contains(refusal, "lacks the source tides", rebuild)
}

func TestReloadToAChildOfAnotherProtocolKeepsTheWorkers(t *testing.T) {
	inBothOrders(t, func(q *queue, running, other testbed.Binaries) {
		install := func(version testbed.Binaries) {
			q.must(os.Symlink(version.Scripted(), q.path("next")))
			q.must(os.Rename(q.path("next"), q.path("child")))
		}
		q.use(running)
		q.run("migrate")
		install(running)
		p := q.start("--workers=2", "--child="+q.path("child"))
		p.awaitIdle(2)
		workers := p.children()
		left := func() []int {
			return slices.DeleteFunc(p.children(), func(pid int) bool { return !slices.Contains(workers, pid) })
		}

		install(other)
		p.Signal(syscall.SIGHUP)
		p.awaitMetric(`worker_exits_total{reason="boot_failed"`, 2)
		q.contains(p.log(), "reload failed; the old workers go on", rebuild)
		q.awaitState(q.add(job{}, do{}), "completed 1")
		q.equal("workers that are left, and readiness", fmt.Sprint(len(left()), " ", p.get("/readyz")), "2 200 ready")

		install(running)
		q.await("the reload to go through", func() bool { return len(left()) == 0 })
		q.awaitState(q.add(job{}, do{}), "completed 1")
	})
}
