package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

var usersTaken atomic.Uint32

// userOfItsOwn returns a user that has no process, since RLIMIT_NPROC counts all of a user's and spares root.
func (q *queue) userOfItsOwn() *syscall.Credential {
	if os.Geteuid() != 0 {
		q.Skip("only root can run the pool as another user")
	}
	q.must(os.Chmod(q.dir, 0o777))
	id := 1<<30 + uint32(os.Getpid())<<4 + usersTaken.Add(1)%16
	return &syscall.Credential{Uid: id, Gid: id}
}

// limited makes a command under a limit of prlimit's, such as "--nofile=64". The user may be nil.
func (q *queue) limited(limit string, user *syscall.Credential, words ...string) *exec.Cmd {
	// With the processors fixed, a worker's share of threads is the same on every machine.
	cmd := testbed.Command("prlimit", slices.Concat([]string{limit, q.program, "QUEUETY_LISTEN=127.0.0.1:0", "GOMAXPROCS=2"}, q.words, words)...)
	cmd.Dir, cmd.SysProcAttr.Credential = q.dir, user
	return cmd
}

// setSoftLimit changes a limit of a running process, as its user.
func (q *queue) setSoftLimit(user *syscall.Credential, pid int, limit string) {
	q.Helper()
	cmd := testbed.Command("prlimit", "--pid", strconv.Itoa(pid), limit+":")
	cmd.SysProcAttr.Credential = user
	q.must(cmd.Run())
}

func TestGrowthStopsShortOfALimitAndNoJobPays(t *testing.T) {
	t.Parallel()
	for resource, test := range map[string]struct{ limit, source string }{
		"processes":   {"--nproc=60", "ulimit -u"},
		"descriptors": {"--nofile=64", "ulimit -n"},
	} {
		t.Run(resource, func(t *testing.T) {
			q := newQueue(t)
			var user *syscall.Credential
			if resource == "processes" {
				user = q.userOfItsOwn()
			}
			q.shell("pipeline", `until [ -e go ]; do sleep 0.05 | cat | cat; done; sleep 0.05 | cat | cat`)
			q.addMany(40, job{Handler: "pipeline", MaxAttempts: 1}, do{})
			p := q.launch(q.limited(test.limit, user, "--max-workers=24"))
			p.awaitLog("not enough " + resource + " for another worker")
			p.awaitMetric(`workers{state="busy"`, 2)
			q.contains(p.log(), test.source)
			q.contains(p.get("/"), resource+" are short")
			q.open("go")
			q.awaitEmpty()
			q.equal("rows", q.tally(), "completed 1 40")
			q.equal("a refusal is counted", p.metric(`spawn_refusals_total{reason="`+resource) > 0, true)
			p.stop()
			q.lacks(p.log(), "temporarily unavailable", "too many open files", "failed to start", "crashed")

			report, err := q.limited(test.limit, user, "doctor", "--max-workers=24").Output()
			q.must(err)
			q.contains(regexp.MustCompile(resource+` +warn .*`).FindString(string(report)), "of 24 workers", test.source)
		})
	}
}

func TestAJobWhoseProcessCannotStartKeepsItsAttempt(t *testing.T) {
	t.Parallel()
	for limit, cause := range map[string]string{"--nproc": "resource temporarily unavailable", "--nofile": "too many open files"} {
		t.Run(limit, func(t *testing.T) {
			q := newQueue(t)
			user := q.userOfItsOwn()
			q.shell("hello", "true")
			p := q.launch(q.limited(limit+"=500", user, "--lease=2s"))
			p.awaitIdle(1)
			child := p.children()[0]
			q.setSoftLimit(user, child, limit+"=1")
			id := q.add(job{Handler: "hello", MaxAttempts: 1}, do{})
			p.awaitLog("costs it no attempt")
			q.contains(p.log(), cause)
			q.setSoftLimit(user, child, limit+"=500")
			q.awaitState(id, "completed 1")
			q.equal("the worker", p.children(), []int{child})
		})
	}
}

func TestThePoolWorksOnWhenNoThreadCanBeMade(t *testing.T) {
	q := newQueue(t)
	user := q.userOfItsOwn()
	p := q.launch(q.limited("--nproc=500", user, "--workers=2"))
	p.awaitIdle(2)
	for _, pid := range append(p.children(), p.pid()) {
		q.setSoftLimit(user, pid, "--nproc=1")
	}
	q.addMany(100, job{MaxAttempts: 1}, do{})
	q.await("the jobs", func() bool { return p.metric(`jobs_total{outcome="completed"`) == 100 })
	p.stop()
	q.lacks(p.log(), "crashed")
}

func TestProbesAnswerAndWorkersStartAmongIdleClients(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]string{
		"silent":       "",
		"half a head":  "GET /healthz HTTP/1.1\r\nHo",
		"kept alive":   "GET /healthz HTTP/1.1\r\nHost: pool\r\n\r\n",
		"no body ever": "GET /healthz HTTP/1.1\r\nHost: pool\r\nContent-Length: 9\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			q := newQueue(t)
			p := q.launch(q.limited("--nofile=1024", nil, "--max-workers=3"))
			p.awaitLog("worker ready")
			address := strings.TrimPrefix(p.url(), "http://")
			for range 1100 {
				conn, err := net.Dial("tcp", address)
				q.must(err)
				t.Cleanup(func() { _ = conn.Close() })
				_, err = fmt.Fprint(conn, request)
				q.must(err)
			}
			// Connections are accepted in order, so by now all have been.
			q.equal("the probe", p.get("/healthz"), "200 ok")
			open, err := os.ReadDir(fmt.Sprint("/proc/", p.pid(), "/fd"))
			q.must(err)
			q.equal(fmt.Sprint("a cap on the ", len(open), " descriptors"), len(open) < 200, true)
			q.addMany(3, job{}, do{Gate: "go"})
			q.awaitStart(0, 3)
			q.equal("readiness", p.get("/readyz"), "200 ready")
			q.lacks(p.log(), "too many open files")
		})
	}
}
