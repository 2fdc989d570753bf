//go:build guest

package cgroup

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/store"
	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

const binaries testbed.Binaries = "/queuety"

// pod is a pool in a container of a pod with a memory limit, where one OOM kills everything.
type pod struct {
	*testing.T
	db                 *testbed.Database
	dir, cgroup        string
	pidsMax, memoryMax string
	// site is the words that make a pool load WordPress, if it is to.
	site []string
	pool *testbed.Process
}

func TestInGuest(t *testing.T) {
	if cmdline, _ := os.ReadFile("/proc/cmdline"); !strings.Contains(string(cmdline), "queuety_guest") {
		t.Fatal("these tests write to cgroups, so they run only in the guest of `make test-cgroup`")
	}
	server, err := testbed.StartServer()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for name, scenario := range map[string]func(*pod){
		"only the workers that fit":                    onlyThoseThatFit,
		"the pod's limit on processes":                 processesAreNotUsedUp,
		"a leak in Go":                                 func(p *pod) { leakIsEnded(p, "go") },
		"a leak in an executable":                      func(p *pod) { leakIsEnded(p, "scripted") },
		"PHP in a container that is sized by the rule": sizedByTheRule,
		"a leak in PHP":                                leakInPHPIsEnded,
		"unguarded, the kernel kills":                  unguardedLeakKillsThePod,
	} {
		t.Run(name, func(t *testing.T) {
			p := &pod{T: t, dir: t.TempDir(), pidsMax: "max", memoryMax: "300M"}
			p.db, err = server.NewQueue()
			p.must(err)
			scenario(p)
		})
	}
}

func onlyThoseThatFit(p *pod) {
	for range 12 {
		p.add("go", script.Script{HoldMB: 55, Gate: "go"})
	}
	p.start("--max-workers=6", "QUEUETY_WORKER_MAX_MEMORY=64")
	p.await("a refusal, and three jobs running", func() bool {
		return strings.Contains(read(p.dir, "log"), "not enough memory for another worker") && len(script.Read(p.dir)) == 3
	})
	if children := len(testbed.Children(p.pool.Process.Pid)); children != 3 || !strings.Contains(read(p.dir, "log"), `"source":"cgroup v2 /`+filepath.Base(p.cgroup)+`"`) {
		p.Fatalf("%d children; want 3, and the pod's limit named", children)
	}
	p.finish(12)
}

func processesAreNotUsedUp(p *pod) {
	for range 12 {
		p.add("scripted", script.Script{Gate: "go"})
	}
	p.pidsMax = "60"
	p.start("--max-workers=12", "QUEUETY_WORKER_MAX_MEMORY=32") // so that memory is not short first
	p.await("a refusal, and two jobs running", func() bool {
		return strings.Contains(read(p.dir, "log"), "pids.max of cgroup v2 /"+filepath.Base(p.cgroup)+" allows 60") && len(script.Read(p.dir)) >= 2
	})
	p.finish(12)
	if refused := read(p.cgroup, "pids.events") + read(p.cgroup, "container/pids.events"); refused != "max 0\nmax 0\n" {
		p.Fatalf("the kernel refused forks:\n%s", refused)
	}
}

func leakIsEnded(p *pod, handler string) {
	p.add("go", script.Script{HoldMB: 30, Gate: "go"})
	p.add("scripted", script.Script{HoldMB: 30, Gate: "go"})
	p.add(handler, script.Script{Fault: "leak"})
	p.start("--workers=3")
	p.await("the leak to be ended", func() bool {
		return p.count("status = 'buried' AND id = 3 AND error_message LIKE '%running out of memory%'") == 1
	})
	p.finish(2)
}

func unguardedLeakKillsThePod(p *pod) {
	p.add("go", script.Script{Fault: "leak"})
	p.start("QUEUETY_RESOURCE_SYSTEM_MEMORY_AWARENESS=off")
	p.await("the kernel to kill the pool", p.pool.Gone)
	if p.spared() {
		p.Fatal("the pool ended, and the kernel counted no OOM kill")
	}
}

func (p *pod) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func read(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return string(text)
}

func (p *pod) write(dir, name, text string) {
	p.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
}

func (p *pod) add(handler string, s script.Script) {
	_, err := store.Dispatch(context.Background(), p.db, store.DefaultTable, store.Job{Handler: handler, Payload: s.JSON(), MaxAttempts: 1})
	p.must(err)
}

func (p *pod) count(where string) (n int) {
	p.must(p.db.QueryRow("SELECT COUNT(*) FROM " + store.DefaultTable + " WHERE " + where).Scan(&n))
	return n
}

func (p *pod) await(what string, fact func() bool) {
	p.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !fact(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("gave up waiting for %s\n%s%s", what, read(p.cgroup, "memory.events"), read(p.dir, "log"))
		}
	}
}

func (p *pod) command(words ...string) *exec.Cmd {
	return testbed.Command(binaries.Pool(), slices.Concat(words, p.site, []string{
		"--child=" + binaries.Scripted(), "--handlers=" + string(binaries), "QUEUETY_DSN=" + p.db.DSN(p.db.Server.Address), script.DirVariable + "=" + p.dir,
	})...)
}

func (p *pod) start(words ...string) {
	var err error
	p.cgroup, err = os.MkdirTemp("/sys/fs/cgroup", "pod")
	p.must(err)
	p.write(p.cgroup, "memory.max", p.memoryMax)
	p.write(p.cgroup, "memory.oom.group", "1")
	p.write(p.cgroup, "pids.max", p.pidsMax)
	p.write(p.cgroup, "cgroup.subtree_control", "+memory +pids")
	p.must(os.Mkdir(p.cgroup+"/container", 0o755))
	container, err := os.Open(p.cgroup + "/container")
	p.must(err)
	defer func() { _ = container.Close() }()

	cmd := p.command(words...)
	cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(container.Fd())
	cmd.Stderr, err = os.Create(p.dir + "/log")
	p.must(err)
	p.pool, err = testbed.Start(cmd)
	p.must(err)
	p.Cleanup(func() { testbed.KillMarked(script.DirVariable + "=" + p.dir) })
}

func (p *pod) spared() bool {
	return strings.Contains(read(p.cgroup, "memory.events"), "\noom_kill 0\n")
}

// finish lets the waiting jobs go on, and checks that they complete with nothing killed by the kernel.
func (p *pod) finish(completed int) {
	p.write(p.dir, "go", "")
	p.await("the jobs to complete", func() bool { return p.count("status = 'completed' AND attempts = 1") == completed })
	if p.pool.Stop(); !p.spared() || !p.pool.ProcessState.Success() {
		p.Fatalf("the pool ended with %v\n%s", p.pool.ProcessState, read(p.cgroup, "memory.events"))
	}
	p.Logf("no OOM kill; the pod's peak was %s bytes of %s", strings.TrimSpace(read(p.cgroup, "memory.peak")), p.memoryMax)
}
