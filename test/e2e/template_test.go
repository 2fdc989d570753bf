package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// template waits until the pool has exactly one.
func (p *pool) template() (pid int) {
	p.q.Helper()
	p.q.await("one template", func() bool {
		all := testbed.Templates(p.pid())
		if len(all) == 1 {
			pid = all[0]
		}
		return len(all) == 1
	})
	return pid
}

func (p *pool) awaitTemplateOtherThan(old int) {
	p.q.Helper()
	p.q.await("a new template", func() bool {
		return slices.ContainsFunc(testbed.Templates(p.pid()), func(pid int) bool { return pid != old })
	})
}

// workers lists the children that run jobs, oldest first.
func (p *pool) workers() (pids []int) {
	for _, child := range testbed.Children(p.pid()) {
		if child.Comm == filepath.Base(binaries.Scripted()) || child.Comm == "queuety-child" {
			pids = append(pids, child.PID)
		}
	}
	return pids
}

var longAgo = time.Now().Add(-time.Hour)

// writeOld writes a file that OPcache will cache, and that has the same date whenever it is written.
func (q *queue) writeOld(name, text string) string {
	draft := q.write(name+".new", text)
	q.must(os.Chtimes(draft, longAgo, longAgo))
	q.must(os.Rename(draft, q.path(name)))
	return q.path(name)
}

// evaluate runs a job, and returns the value of a PHP expression in it.
func (q *queue) evaluate(expression string) string {
	q.Helper()
	q.awaitState(q.addPHP(`file_put_contents(getenv('LEDGER_DIR') . '/value', json_encode(`+expression+`, JSON_UNESCAPED_SLASHES));`), "completed 1")
	return q.read("value")
}

func (q *queue) awaitValue(expression, want string) {
	q.Helper()
	q.await(expression+" to be "+want, func() bool { return q.evaluate(expression) == want })
}

func TestForkIsLikeANewProcess(t *testing.T) {
	q := newLongLived(t)
	p := q.start("--isolation=job")
	const random = `[mt_rand(), rand(), random_int(0, PHP_INT_MAX), lcg_value(), $_SERVER['REQUEST_TIME_FLOAT']]`
	first := strings.Split(strings.Trim(q.evaluate(random), "[]"), ",")
	for i, value := range strings.Split(strings.Trim(q.evaluate(random), "[]"), ",") {
		q.equal(fmt.Sprint("value ", i, " is the same in two forks"), value == first[i], false)
	}
	q.equal("a fork's parent, input and signals", q.evaluate(`[posix_getppid(), fread(STDIN, 1), shell_exec('cat; echo $?'), pcntl_signal_get_handler(SIGCHLD)]`),
		fmt.Sprintf(`[%d,"","0\n",0]`, p.template()))

	id := q.addPHP(`echo "echoed\n"; fwrite(STDOUT, "out\n"); fwrite(STDERR, "err\n"); file_put_contents('php://stderr', "opened\n");
		error_log('logged'); exec('echo of a program >&2; echo by its name >/dev/stderr');`)
	q.awaitState(id, "completed 1")
	for _, text := range []string{"echoed", "out", "err", "opened", "logged", "of a program", "by its name"} {
		p.awaitLog(fmt.Sprintf(`"text":%q,"job":%d`, text, id))
	}
}

func TestTemplateMayDieAtAnyMoment(t *testing.T) {
	q := newLongLived(t)
	q.with("TMPDIR=" + q.path("handlers"))
	p := q.start("--workers=2", "--isolation=job", "--log-level=debug")
	long := q.addPHP(notePID + `while (!is_file('go')) { usleep(5000); }`)
	q.await("the long job", func() bool { return len(q.pids()) == 1 })
	for round := range 12 {
		// Two in three are killed as they start.
		if round%3 == 0 {
			q.await("a template that has started", func() bool {
				return strings.Contains(p.log(), fmt.Sprintf(`"PHP template started","pid":%d`, p.template()))
			})
		}
		for range 3 {
			q.addPHP("")
		}
		old := p.template()
		_ = syscall.Kill(old, syscall.SIGKILL) // one that is tried first may have left by itself
		p.awaitTemplateOtherThan(old)
	}
	q.open("go")
	q.awaitState(long, "completed 1")
	q.awaitEmpty()
	q.equal("rows, and workers that have left", []any{q.tally(), p.metric("worker_exits_total")}, "[completed 1 37 0]")
	q.await("forks again", func() bool { return q.evaluate("posix_getppid()") == fmt.Sprint(p.template()) })

	folders, _ := filepath.Glob(q.path("handlers/queuety-pool-*"))
	old := p.template()
	q.must(os.RemoveAll(folders[0])) // as a cleaner of /tmp would
	p.awaitTemplateOtherThan(old)
	p.stop()
	folders, _ = filepath.Glob(q.path("handlers/queuety-pool-*"))
	q.equal("folders that are left", folders, "[]")
}

func TestFrozenTemplateIsReplaced(t *testing.T) {
	q := newLongLived(t)
	p := q.start("--isolation=job")
	p.awaitIdle(1)
	frozen := p.template()
	q.kill(frozen, syscall.SIGSTOP)
	q.awaitState(q.addPHP(""), "completed 1")
	q.awaitState(q.addPHP(""), "completed 1")
	p.awaitTemplateOtherThan(frozen)
}

func TestForksNeverRunAFilesOldCode(t *testing.T) {
	q := newLongLived(t)
	q.withINI("opcache.validate_timestamps=0", "opcache.revalidate_freq=600", "opcache.file_update_protection=0", "opcache.save_comments=0")
	q.writeOld("lazy.php", "<?php return 'cached';")
	p := q.start("--isolation=job")
	q.equal("the file", q.evaluate(`[require 'lazy.php', opcache_is_script_cached(realpath('lazy.php'))]`), `["cached",true]`)
	for i := range 5 { // several fall in one second
		q.write("lazy.php", fmt.Sprintf("<?php return %d;", i))
		q.equal("the file after an edit", q.evaluate(`require 'lazy.php'`), i)
	}
	q.awaitValue(`[require 'lazy.php', opcache_is_script_cached(realpath('lazy.php'))]`, "[4,true]")

	q.writeOld("lazy.php", "<?php return 'dated';")
	q.equal("the file with a date", q.evaluate(`require 'lazy.php'`), `"dated"`)
	q.writeOld("lazy.php", "<?php return 'redone';")
	p.Signal(syscall.SIGHUP)
	p.awaitMetric(`worker_exits_total{reason="reload"`, 1)
	q.equal("the file with the same date, after HUP", q.evaluate(`require 'lazy.php'`), `"redone"`)
}

func TestChangedCodeIsUsedWithoutASignal(t *testing.T) {
	onEachPHP(t, func(q *queue) {
		q.writeOld("one/library.php", "<?php const VERSION = 1;")
		for _, release := range []string{"one", "two"} {
			q.writeOld(release+"/boot.php", loadsStandIn+`require __DIR__ . '/library.php'; file_put_contents('booted', VERSION . ' ', FILE_APPEND);`)
		}
		q.must(os.Symlink("one", q.path("current")))
		p := q.start("QUEUETY_BOOTSTRAP=" + q.path("current/boot.php"))
		p.awaitIdle(1)

		q.writeOld("one/library.php", "<?php const VERSION = 2;")
		q.await("an idle worker, and the parent, to load the change", func() bool { return strings.Count(q.read("booted"), "2") >= 2 })
		q.equal("after an edit that kept the date", q.evaluate("VERSION"), 2)

		q.write("two/library.php", "<?php const VERSION = 3;")
		q.must(os.Symlink("two", q.path("next")))
		q.must(os.Rename(q.path("next"), q.path("current")))
		q.awaitValue("VERSION", "3")
		q.equal("workers that have left", p.metric("worker_exits_total"), 0)
	})
}

func TestLinkBetweenReleasesThatShareTheirFilesIsFollowed(t *testing.T) {
	q := newLongLived(t)
	q.write("one/library.php", "<?php const VERSION = 1;")
	q.write("two/library.php", "<?php const VERSION = 2;")
	q.must(os.Link(q.write("one/boot.php", loadsStandIn+`require __DIR__ . '/library.php';`), q.path("two/boot.php")))
	q.must(os.Symlink("one", q.path("current")))
	p := q.start("QUEUETY_BOOTSTRAP=" + q.path("current/boot.php"))
	p.awaitIdle(1)
	q.must(os.Symlink("two", q.path("next")))
	q.must(os.Rename(q.path("next"), q.path("current")))
	p.awaitLog("the site has changed")
	q.equal("the version", q.evaluate("VERSION"), 2)
}

func TestBrokenDeploySpendsNoAttemptAndTurnsThePoolUnready(t *testing.T) {
	q := newLongLived(t)
	q.withOwnBootstrap("")
	p := q.start("--workers=2")
	p.awaitIdle(2)
	running := q.addPHP(notePID + `while (!is_file('go')) { usleep(5000); }`)
	q.await("a job", func() bool { return len(q.pids()) == 1 })
	q.write("boot.php", "<?php this is not PHP")
	p.awaitReadiness("503 workers fail to start; see the log")
	waiting := q.addPHP("")
	q.open("go")
	q.awaitState(running, "completed 1")
	p.awaitMetric(`worker_exits_total{reason="runner_lost"`, 2)
	q.equal("the job that came after", q.state(waiting), "pending 0")
	q.contains(p.log(), "syntax error", "boot.php:1")

	q.withOwnBootstrap("")
	q.awaitState(waiting, "completed 1")
	p.awaitReadiness("200 ready")
}

func TestCacheThatIsResetIsReplaced(t *testing.T) {
	q := newLongLived(t)
	p := q.start()
	p.awaitIdle(1)
	first := p.template()
	q.evaluate("opcache_reset()")
	p.awaitTemplateOtherThan(first)
}

func TestSharedCodeIsCountedOnce(t *testing.T) {
	q := newLongLived(t)
	// Each process reads all of a string of 40 MB that lies in the cache.
	q.withOwnBootstrap(`md5(require '` + q.writeOld("large.php", "<?php return '"+strings.Repeat("x", 40<<20)+"';") + `');`)
	const limit, workers = 2000, 4
	p := q.start(fmt.Sprint("--workers=", workers), fmt.Sprint("--memory-limit=", limit), "QUEUETY_RESOURCE_SYSTEM_MEMORY_AWARENESS=off")
	p.awaitIdle(workers)
	const privateMB = 300 // so that a reading from before the jobs is too low
	for range workers {
		q.addPHP(fmt.Sprintf(`$held = str_repeat('x', %d << 20); sleep(600);`, privateMB/workers))
	}
	var ofPHP int
	q.await("a reading that has the jobs and the cache", func() bool {
		ofGo := testbed.Stat(p.pid()).ResidentMemory()
		for _, pid := range p.workers() {
			ofGo += testbed.Stat(pid).ResidentMemory()
		}
		ofPHP = limit - (p.metric("memory_headroom_bytes")+ofGo)>>20
		return ofPHP > privateMB+40
	})
	if ofPHP > privateMB+145 {
		t.Errorf("four PHP processes count as %d MB beside what their jobs hold, where they share 40", ofPHP-privateMB)
	}
}

func TestForksWorkAsPID1AndNobodyOnAReadOnlyRoot(t *testing.T) {
	q := newLongLived(t)
	q.write("standin.php", readFile(q, testbed.Root()+"/testdata/standin.php"))
	p := q.startPod("QUEUETY_BOOTSTRAP="+q.path("standin.php"), "--isolation=job")
	q.equal("a fork", q.evaluate(`[opcache_get_status(false)['opcache_enabled'], fwrite(STDERR, "printed\n")]`), "[true,8]")
	doomed := q.addPHP(`exec('setsid sleep 600 >/dev/null 2>&1 &'); posix_kill(getmypid(), SIGKILL);`)
	q.awaitState(doomed, "buried 1")
	q.contains(q.lastError(doomed), "killed by SIGKILL")
	q.await("only a worker and a template with one fork, and no zombie", func() bool {
		return len(p.children()) == 2 && len(testbed.Children(p.template())) == 1
	})
	q.contains(p.log(), `"text":"printed"`)
	p.stop()
}

func readFile(q *queue, path string) string {
	text, err := os.ReadFile(path)
	q.must(err)
	return string(text)
}

func TestDoctorSaysWhetherProcessesAreForksAndWhatThatCosts(t *testing.T) {
	q := newLongLived(t)
	report := func() string { return strings.Join(strings.Fields(q.run("doctor")), " ") }
	q.contains(report(), "pre-fork ok", "forks of a template")
	for ini, cause := range map[string]string{
		"disable_functions=pcntl_fork": "disable_functions has pcntl_fork",
		"opcache.enable=0":             "opcache.enable is off",
		"open_basedir=/":               "open_basedir is set",
		"apc.enable_cli=1":             "apc.enable_cli is on",
	} {
		q.withINI(ini)
		q.contains(report(), "pre-fork warn", cause, "a boot takes")
	}
}

func TestIdleProcessExitsAndTheNextJobBootsAnother(t *testing.T) {
	q := newLongLived(t)
	q.withOwnBootstrap(`file_put_contents('hooks', 'boot ', FILE_APPEND);` + atShutdown("exit"))
	p := q.start()
	q.awaitHooks("boot exit boot exit") // the first is the parent's
	q.awaitState(q.addPHP(""), "completed 1")
	q.equal("workers that have left", p.metric("worker_exits_total"), 0)
}
