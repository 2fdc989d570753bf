package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// builtReleases builds them when the first test asks, beside the binaries of this version.
var builtReleases = sync.OnceValues(func() (built []testbed.Release, err error) {
	commits, err := testbed.Releases()
	if err != nil {
		return nil, err
	}
	for _, commit := range commits {
		release, err := testbed.BuildRelease(string(binaries), commit)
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

// queueOfRelease has the tables that a release makes, and runs that release's commands.
func queueOfRelease(t *testing.T, release testbed.Release) *queue {
	q := emptyQueue(t, server)
	q.use(release.Binaries)
	q.run("migrate")
	return q
}

// buildAgainst compiles a program of another module against one version's source.
func (q *queue) buildAgainst(source, program string) (path string) {
	q.write("api/main.go", program)
	q.write("api/go.mod", "module example.test/api\ngo 1.26.0\n")
	q.goTool(q.path("api"), "work", "init", ".", source)
	q.goTool(q.path("api"), "build", "-race")
	return q.path("api/api")
}

func TestProgramOfAnotherModuleBuildsAndRunsAsAgainstTheRelease(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		for _, source := range []string{release.Source, testbed.Root()} {
			q := queueOfRelease(t, release)
			if source != release.Source {
				q.use(binaries)
				q.run("migrate")
			}
			program, err := os.ReadFile(filepath.Join(testbed.Root(), "testdata/api/main.go"))
			q.must(err)
			printed, err := testbed.Command(q.buildAgainst(source, string(program)), q.db.DSN(server.Address)).CombinedOutput()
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
