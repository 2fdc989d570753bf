package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// newLongLived is a stand-in whose workers are not replaced for their number of jobs.
func newLongLived(t *testing.T) *queue {
	q := newStandIn(t)
	q.with("QUEUETY_WORKER_MAX_JOBS=100000")
	return q
}

// withOwnBootstrap gives the site a file of code that a test can change. It is old enough to be cached.
func (q *queue) withOwnBootstrap(code string) {
	q.with("QUEUETY_BOOTSTRAP=" + q.writeOld("boot.php", loadsStandIn+code))
}

// withSlowBoot makes ten boots so long that jobs which are queued together share a process, however busy the machine is.
func (q *queue) withSlowBoot() { q.withOwnBootstrap("usleep(500000);") }

// withINI adds lines to php.ini.
func (q *queue) withINI(lines ...string) {
	q.with("PHP_INI_SCAN_DIR=:" + q.path("ini"))
	q.write("ini/test.ini", strings.Join(lines, "\n"))
}

const notePID = `file_put_contents('pids', getmypid() . ' ', FILE_APPEND);`

func (q *queue) pids() []string { return strings.Fields(q.read("pids")) }

func (q *queue) distinctPIDs() int { return len(slices.Compact(q.pids())) }

func atShutdown(name string) string {
	return fmt.Sprintf(`register_shutdown_function(fn () => file_put_contents('hooks', '%s ', FILE_APPEND));`, name)
}

func (q *queue) awaitHooks(want string) {
	q.Helper()
	q.await("the shutdown hooks "+want, func() bool { return strings.TrimSpace(q.read("hooks")) == want })
}

// onEachPHP runs a test with forks, and with each kind of PHP that has to do without.
func onEachPHP(t *testing.T, test func(*queue)) {
	t.Parallel()
	for name, ini := range map[string]string{"forks": "", "no pcntl_fork": "disable_functions=pcntl_fork", "no OPcache": "opcache.enable=0"} {
		t.Run(name, func(t *testing.T) {
			q := newLongLived(t)
			q.withINI(ini)
			test(q)
		})
	}
}

func TestQuickJobsShareAProcessThatThenExitsByItself(t *testing.T) {
	onEachPHP(t, func(q *queue) {
		q.withSlowBoot()
		for _, name := range []string{"a", "b", "c"} {
			q.addPHP(notePID + atShutdown(name))
		}
		p := q.start()
		q.awaitHooks("a b c")
		q.equal("processes", q.distinctPIDs(), 1)
		q.awaitState(q.addPHP(notePID), "completed 1")
		q.equal("processes, and workers that have left", []int{q.distinctPIDs(), p.metric("worker_exits_total")}, "[2 0]")
		p.stop()
		q.awaitNoProcesses()
	})
}

func TestIsolationJobEndsEachProcessBeforeTheNextJob(t *testing.T) {
	onEachPHP(t, func(q *queue) {
		for _, name := range []string{"a", "b", "c"} {
			q.addPHP(notePID + `file_put_contents('hooks', '` + strings.ToUpper(name) + ` ', FILE_APPEND);` + atShutdown(name))
		}
		q.run("flush", "--isolation= Job ")
		q.equal("jobs and hooks", q.read("hooks"), "A a B b C c ")
		q.equal("processes", q.distinctPIDs(), 3)
	})
}

func TestIsolationWorkerKeepsOneProcess(t *testing.T) {
	q := newLongLived(t)
	q.refused(2, "want one of auto, job, worker", "--isolation=process")
	q.addPHP(notePID + atShutdown("a") + "usleep(1500000);")
	last := q.add(job{Handler: "another", Payload: fmt.Appendf(nil, `{"eval":%q}`, notePID)}, do{})
	p := q.start("QUEUETY_ISOLATION=worker")
	q.awaitState(last, "completed 1")
	q.equal("processes, and hooks so far", []any{q.distinctPIDs(), q.read("hooks")}, []any{1, ""})
	p.stop()
	q.equal("hooks", q.read("hooks"), "a ")
}

func TestOnlyHandlersSeenToBeQuickGetAUsedProcess(t *testing.T) {
	q := newLongLived(t)
	q.withOwnBootstrap("usleep(200000);")
	add := func(handler, code string) {
		q.add(job{Handler: handler, Payload: fmt.Appendf(nil, `{"eval":%q}`, `$GLOBALS['jobs'][] = '`+handler+`';
			file_put_contents('seen', implode('+', $GLOBALS['jobs']) . ' ', FILE_APPEND);`+code)}, do{})
	}
	// It lasts forty times as long as this process has taken to boot, which no later boot will make look quick.
	const slow = `usleep((int) (40e6 * (microtime(true) - $_SERVER['REQUEST_TIME_FLOAT'])));`
	add("slow", slow)
	add("quick", "")
	add("quick", "")
	add("new", "")
	add("quick", "")
	add("slow", "")
	q.run("flush")
	q.equal("the jobs that each one's process had run", q.read("seen"), "slow quick quick+quick new new+quick slow ")
}

func TestShutdownWorkOutlivesWhateverEndsALaterJob(t *testing.T) {
	t.Parallel()
	for name, ending := range map[string]string{
		"exit":                  `exit(0);`,
		"a fatal error":         `trigger_error('boom', E_USER_ERROR);`,
		"no memory":             `ini_set('memory_limit', '16M'); str_repeat('x', 64 << 20);`,
		"a timeout in a sleep":  `sleep(600);`,
		"a timeout in a loop":   `for (;;);`,
		"a timeout in a script": `exec('sleep 600');`,
	} {
		t.Run(name, func(t *testing.T) {
			q := newLongLived(t)
			q.withSlowBoot()
			first := q.addPHP(notePID + `register_shutdown_function(fn () => usleep(700000));` + atShutdown("first"))
			second := q.addPHP(notePID + ending)
			q.run("flush", "QUEUETY_MAX_EXECUTION_TIME=1")
			q.equal("processes, states and hooks", []any{q.distinctPIDs(), q.state(first), q.state(second), q.read("hooks")}, "[1 completed 1 buried 1 first ]")
			q.equal("a timeout is the cause", strings.HasPrefix(q.lastError(second), "Timeout"), strings.Contains(name, "timeout"))
		})
	}
}

func TestShutdownWorkThatIsLostIsLogged(t *testing.T) {
	q := newLongLived(t)
	q.withSlowBoot()
	q.addPHP(atShutdown("first"))
	blocked := q.addPHP(`pcntl_signal(SIGUSR2, SIG_IGN); for (;;) { sleep(600); }`)
	_, log, _ := q.try("", "flush", "QUEUETY_MAX_EXECUTION_TIME=1")
	q.contains(q.lastError(blocked), "Timeout")
	q.contains(log, "earlier jobs had left for shutdown is lost")
}

func TestHookThatSkipsTheWorkOfOtherJobsIsLogged(t *testing.T) {
	onEachPHP(t, func(q *queue) {
		const skipped = "before all its shutdown hooks had run"
		q.withSlowBoot()
		for _, exits := range []bool{false, true} {
			q.addPHP(fmt.Sprintf(`register_shutdown_function(fn () => %t && exit);`, exits))
			q.addPHP(atShutdown("second"))
			_, log, _ := q.try("", "flush")
			q.equal("it is logged", strings.Contains(log, skipped), exits)
		}
	})
}

func TestDrainTimeoutThatCutsHooksOffSaysSo(t *testing.T) {
	q := newLongLived(t)
	p := q.start("--drain-timeout=100ms")
	q.awaitState(q.addPHP(`register_shutdown_function(fn () => sleep(600));`), "completed 1")
	p.stop()
	q.contains(p.log(), "shutdown hooks were cut off")
	q.awaitNoProcesses()
}

func TestSlowExitIsWorkThatHoldsUpNoOtherJob(t *testing.T) {
	q := newLongLived(t)
	p := q.start("--min-workers=1", "--max-workers=2", "--control="+q.path("control"))
	q.addPHP(`register_shutdown_function(function () { touch('exiting'); while (!is_file('go')) { usleep(5000); } });` + atShutdown("slow"))
	q.await("the exit", func() bool { _, err := os.Stat(q.path("exiting")); return err == nil })
	q.awaitState(q.addPHP(""), "completed 1")

	drain, err := testbed.Start(q.command("drain", "--control="+q.path("control")))
	q.must(err)
	p.awaitMetric(`worker_exits_total{reason="drained"`, 1)
	q.equal("the drain has ended without the hook", drain.Gone(), false)
	q.open("go")
	q.await("the drain", drain.Gone)
	q.equal("hooks", q.read("hooks"), "slow ")
}

func TestOnlyTheHostsOwnProcessReplies(t *testing.T) {
	q := newLongLived(t)
	q.withSlowBoot()
	q.addPHP(atShutdown("first"))
	returns := q.addPHP(`if (pcntl_fork() > 0) { pcntl_wait($status); }`)
	exits := q.addPHP(`pcntl_fork() === 0 ? exit(7) : pcntl_wait($status); pcntl_wexitstatus($status) === 7 || exit(1);`)
	fails := q.addPHP(`exit(1);`)
	q.run("flush")
	q.equal("states", []string{q.state(returns), q.state(exits), q.state(fails)}, "[completed 1 completed 1 buried 1]")
	q.equal("hooks", q.read("hooks"), "first ")
}

// escapes starts a process that shares neither parent, session, environment nor descriptors with its job.
func escapes(pidFile string) string {
	return fmt.Sprintf(`exec('env -i LEDGER_DIR=$LEDGER_DIR setsid sh -c \'echo $$ > %s; exec sleep 600\' </dev/null >/dev/null 2>&1 3>&- 4>&- &');`, pidFile)
}

func TestJobsProcessesAreDeadBeforeItsRowIsReleased(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(q *queue, p *pool, php, worker int){
		"its PHP is killed":    func(q *queue, _ *pool, php, _ int) { q.kill(php, syscall.SIGKILL) },
		"its worker is killed": func(q *queue, _ *pool, _, worker int) { q.kill(worker, syscall.SIGKILL) },
		"the template, then its worker": func(q *queue, p *pool, _, worker int) {
			q.kill(p.template(), syscall.SIGKILL)
			p.awaitLog("the PHP template has ended")
			q.kill(worker, syscall.SIGKILL)
		},
	} {
		t.Run(name, func(t *testing.T) {
			q := newLongLived(t)
			p := q.start()
			p.awaitIdle(1)
			worker := p.workers()[0]
			doomed := q.addPHP(escapes("stray") + `file_put_contents('php', getmypid() . "\n"); sleep(600);`)
			php, stray := q.awaitPID("php"), q.awaitPID("stray")
			q.equal("the parent of its PHP", testbed.Stat(php).PPID, p.template())
			end(q, p, php, worker)
			q.awaitState(doomed, "buried 1")
			q.equal("PHP or its stray is alive", testbed.Alive(php) || testbed.Alive(stray), false)
		})
	}
}

func TestNeighboursProcessesAreSpared(t *testing.T) {
	q := newLongLived(t)
	p := q.start("--workers=3")
	p.awaitIdle(3)
	neighbour := q.addPHP(escapes("spared") + `while (!is_file('go')) { usleep(5000); }`)
	spared := q.awaitPID("spared")
	q.awaitState(q.addPHP(escapes("stray")+`while (!filesize('stray')) { usleep(5000); clearstatcache(); } exit(1);`), "buried 1")
	q.equal("the failed job's stray is alive", testbed.Alive(q.awaitPID("stray")), false)

	// The orphans of every fork become the parent's children, and the parent kills strays when a worker dies.
	workers := p.workers()
	q.kill(workers[len(workers)-1], syscall.SIGKILL)
	p.awaitMetric(`worker_exits_total{reason="crashed"`, 1)
	q.open("go")
	q.awaitState(neighbour, "completed 1")
	q.equal("what a job that returned has left is alive", testbed.Alive(spared), true)
	p.stop()
	q.awaitNoProcesses()
}

func TestForkDiesWithItsWorkerThoughTheParentIsDeadToo(t *testing.T) {
	q := newLongLived(t)
	p := q.start()
	q.addPHP(`file_put_contents('php', getmypid() . "\n"); sleep(600);`)
	q.awaitPID("php")
	worker := p.workers()[0]
	q.kill(worker, syscall.SIGSTOP)
	p.Signal(syscall.SIGKILL)
	q.await("the parent's death", p.Gone)
	q.kill(worker, syscall.SIGKILL)
	q.awaitNoProcesses()
}
