package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// builtReleases builds them when the first test asks, beside the binaries of this version.
var builtReleases = sync.OnceValues(func() (built []testbed.Release, err error) {
	commits, err := testbed.Releases()
	if err != nil {
		return nil, err
	}
	for _, commit := range commits {
		release, err := testbed.BuildRelease(string(binaries), commit, true)
		if errors.Is(err, testbed.ErrNoHistory) {
			continue // the Makefile says so
		}
		if err != nil {
			return nil, err
		}
		built = append(built, release)
	}
	return built, nil
})

func onEachRelease(t *testing.T, test func(*testing.T, testbed.Release)) {
	t.Parallel()
	releases, err := builtReleases()
	if err != nil {
		t.Fatal(err)
	}
	if len(releases) == 0 {
		t.Skip(testbed.ErrNoHistory)
	}
	for _, release := range releases {
		t.Run(release.Commit, func(t *testing.T) { test(t, release) })
	}
}

// inBothOrders runs a test with a release and this version, and again with their parts swapped.
func inBothOrders(t *testing.T, test func(q *queue, one, other testbed.Binaries)) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		t.Run("release first", func(t *testing.T) { test(emptyQueue(t, server), release.Binaries, binaries) })
		t.Run("release second", func(t *testing.T) { test(emptyQueue(t, server), binaries, release.Binaries) })
	})
}

// use has later commands run one version's pool and child.
func (q *queue) use(version testbed.Binaries) {
	q.program = version.Pool()
	q.with("QUEUETY_DSN="+q.db.DSN(server.Address), "QUEUETY_CHILD="+version.Scripted(), "QUEUETY_HANDLERS="+q.path("handlers"))
}

// Each parent counts only its own offers, so where pools compete it is the children that keep the limits.
func TestPoolsOfTwoVersionsKeepLimitsSideBySide(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		q := queueOn(t, server)
		q.with("QUEUETY_RESOURCE_QUEUE_COST_BUDGETS=metered=5", "QUEUETY_RESOURCE_GROUP_COST_BUDGETS=paid=4", "QUEUETY_QUEUE=default,metered")
		versions := []testbed.Binaries{release.Binaries, binaries}
		for _, version := range versions {
			q.use(version)
			q.start("--workers=4").awaitIdle(4)
		}
		q.addMany(8, job{}, do{Gate: "go"}) // one for each worker
		q.awaitStart(0, 8)
		const brief = 5 * time.Millisecond
		for i := range 60 {
			cost := 1 + i%3
			q.add(job{Group: "pair", GroupLimit: 2}, do{Group: "pair", Limit: 2, Sleep: brief})
			q.add(job{Group: "paid", Cost: &cost}, do{Group: "paid", Limit: 4, Cost: cost, Sleep: brief})
			q.add(job{Queue: "metered", Cost: &cost}, do{Group: "metered", Limit: 5, Cost: cost, Sleep: brief})
		}
		q.open("go")
		q.awaitEmpty()
		q.equal("rows and runs", fmt.Sprint(q.tally(), " ", len(q.ledger(script.Started, 0))), "completed 1 188 188")
		for _, p := range q.pools {
			p.stop()
		}
		for _, version := range versions {
			q.use(version)
			var machines []struct{ Jobs int }
			q.runJSON(&machines, "fleet")
			total := 0
			for _, machine := range machines {
				total += machine.Jobs
			}
			q.equal("machines and their jobs", []int{len(machines), total}, "[2 188]")
		}
	})
}

func TestPoolTakesOverTheTablesThatAnotherVersionLeft(t *testing.T) {
	inBothOrders(t, func(q *queue, first, second testbed.Binaries) {
		q.use(first)
		q.with(shortLease, "QUEUETY_QUEUE=default,paused")
		q.run("migrate")
		q.run("pause", "paused")
		limited := job{Handler: "other", Payload: []byte(`{"__queuety_runtime":{"rate_limit":[1,3600]}}`)}
		done := q.add(limited, do{})
		q.add(job{MaxAttempts: 1}, do{Fault: "error"})
		q.run("flush")
		orphan := q.add(job{Group: "one", GroupLimit: 1}, do{Gate: "go"})
		q.start()
		q.awaitStart(orphan, 1)
		for _, pid := range slices.Concat([]int{q.pools[0].pid()}, q.pools[0].children()) {
			q.kill(pid, syscall.SIGKILL)
		}
		q.awaitNoProcesses()
		stored := q.run("inspect", fmt.Sprint(done), "--format=json")
		q.add(limited, do{})
		q.add(job{Queue: "paused"}, do{})

		q.use(second)
		q.run("migrate")
		q.run("doctor")
		lost := missingFrom(q.flatJSON(q.run("inspect", fmt.Sprint(done), "--format=json"), true), q.flatJSON(stored, true))
		// The first release does not print these.
		isNotStored := func(pair string) bool { return pair == ".source queuety" || pair == ".logs[].error_trace <nil>" }
		q.equal("what was stored", slices.DeleteFunc(lost, isNotStored), "[]")
		q.open("go")
		p := q.start()
		q.awaitState(orphan, "completed 2")
		p.awaitMetric(`deferrals_total{reason="rate_limit"`, 1)
		p.stop()
		q.equal("rows", q.query("SELECT status, attempts FROM {jobs} ORDER BY id"), "completed 1; buried 1; completed 2; pending 0; pending 0")

		q.use(first)
		q.run("resume", "paused")
		q.contains(q.run("flush"), "1 completed")
	})
}

func TestDrainCommandOfAnotherVersionIsObeyed(t *testing.T) {
	inBothOrders(t, func(q *queue, running, command testbed.Binaries) {
		q.use(running)
		q.with("QUEUETY_CONTROL=" + q.path("control"))
		q.run("migrate")
		p := q.start()
		p.awaitIdle(1)
		q.use(command)
		q.run("drain")
		q.equal("readiness", p.get("/readyz"), "503 draining")
	})
}

func TestProgramOfAnotherModuleBuildsAndRunsAsAgainstTheRelease(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		for _, source := range []string{release.Source, testbed.Root()} {
			q := queueOn(t, server)
			if source == release.Source {
				q.program = release.Pool()
			}
			program, err := os.ReadFile(filepath.Join(testbed.Root(), "testdata/api/main.go"))
			q.must(err)
			q.write("api/main.go", string(program))
			q.write("api/go.mod", "module example.test/api\ngo 1.26.0\n")
			q.goTool(q.path("api"), "work", "init", ".", source)
			q.goTool(q.path("api"), "build", "-race")
			printed, err := testbed.Command(q.path("api/api"), q.db.DSN(server.Address)).CombinedOutput()
			q.must(err)
			q.equal("what it prints", strings.Fields(string(printed)), "[1 <nil> 2 <nil> true true 40 3 1 2 3 1 2]")
			q.run("flush", "--child="+q.path("api/api"))
			q.equal("what its handler got", q.lastError(1), `HandlerError []interface {}{0x1, "default", "api", []uint8{0x31}, 1, 1}`)
			q.equal("what it dispatched", q.query(`SELECT queue, payload, priority, max_attempts, TIMESTAMPDIFF(MINUTE, created_at, available_at),
				depends_on, concurrency_group, concurrency_limit, cost_units FROM {jobs} WHERE id = 2`), "mail [] 2 3 60 1 smtp 4 0")
		}
	})
}

func (q *queue) goTool(dir string, args ...string) {
	q.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		q.Fatalf("go %v: %v\n%s", args, err, output)
	}
}
