package e2e

import (
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// notifications stands where systemd would listen. test/server has the real one.
type notifications struct {
	q     *queue
	mu    sync.Mutex
	lines []string
}

func (q *queue) listenAsSystemd() *notifications {
	socket, err := net.ListenPacket("unixgram", q.path("notify"))
	q.must(err)
	q.Cleanup(func() { _ = socket.Close() })
	q.with("NOTIFY_SOCKET="+q.path("notify"), "WATCHDOG_USEC=400000")
	n := &notifications{q: q}
	go func() {
		for message := make([]byte, 4096); ; {
			size, _, err := socket.ReadFrom(message)
			if err != nil {
				return
			}
			n.mu.Lock()
			n.lines = append(n.lines, strings.Split(string(message[:size]), "\n")...)
			n.mu.Unlock()
		}
	}()
	return n
}

func (n *notifications) those(prefixes ...string) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(n.lines), func(line string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) })
	})
}

func (n *notifications) states() string {
	return strings.Join(slices.Compact(n.those("READY", "RELOADING", "STOPPING")), " ")
}

func (n *notifications) awaitStates(want string) {
	n.q.Helper()
	n.q.await("systemd to be told "+want, func() bool { return n.states() == want })
}

func (n *notifications) awaitStatus(want string) {
	n.q.Helper()
	n.q.await("the status "+want, func() bool { return slices.Contains(n.those("STATUS"), "STATUS="+want) })
}

func TestSystemdIsToldEachState(t *testing.T) {
	q := newQueue(t)
	systemd := q.listenAsSystemd()
	q.shell("spy", `echo "[$NOTIFY_SOCKET$WATCHDOG_USEC]" >"$LEDGER_DIR/seen"`)
	p := q.start("--control=" + q.path("control"))
	systemd.awaitStates("READY=1")
	q.awaitState(q.add(job{Handler: "spy"}, do{}), "completed 1")
	q.equal("what a job sees of systemd", q.read("seen"), "[]\n")

	p.Signal(syscall.SIGHUP)
	systemd.awaitStates("READY=1 RELOADING=1 READY=1")
	q.equal("times of reloads", len(systemd.those("MONOTONIC_USEC=")), 1)
	p.awaitLog(`"reason":"reload"`)
	q.write("broken-child", "")
	p.Signal(syscall.SIGHUP)
	const afterReloads = "READY=1 RELOADING=1 READY=1 RELOADING=1 READY=1"
	systemd.awaitStates(afterReloads)

	q.awaitStart(q.add(job{}, do{Gate: "go"}), 1)
	systemd.awaitStatus("ready, 1 of 1 workers busy")
	// systemd would kill a service that says it is stopping, and then waits for a signal.
	drain := q.launch(q.command("drain", "--control="+q.path("control")))
	systemd.awaitStatus("draining, 1 of 1 workers busy")
	q.equal("states after drain", systemd.states(), afterReloads)
	p.Signal(syscall.SIGTERM)
	systemd.awaitStates(afterReloads + " STOPPING=1")
	beats := len(systemd.those("WATCHDOG=1"))
	q.await("signs of life during the drain", func() bool { return len(systemd.those("WATCHDOG=1")) > beats+2 })
	q.await("more time to be asked for, again and again", func() bool { return len(systemd.those("EXTEND_TIMEOUT_USEC=300000000")) > 2 })
	q.open("go")
	drain.awaitExit(0)
	p.awaitExit(0)
}

func TestSystemdWaitsForAPoolWhoseDatabaseIsAway(t *testing.T) {
	private := privateServer(t)
	q := queueOn(t, private)
	systemd := q.listenAsSystemd()
	private.Stop(syscall.SIGTERM)
	p := q.start()
	systemd.awaitStatus("not ready: the database does not answer")
	q.equal("states", systemd.states(), "")
	q.must(private.Start())
	systemd.awaitStates("READY=1")
	p.stop()
	q.lacks(strings.Join(systemd.those(""), " "), testbed.Password)
}
