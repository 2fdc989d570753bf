package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// newStandIn makes a queue whose site is real PHP without the plugin.
func newStandIn(t *testing.T) *queue {
	t.Parallel()
	return standInOn(t)
}

// loadsStandIn is a wp-load.php that does the same.
var loadsStandIn = "<?php require '" + testbed.Root() + "/testdata/standin.php';"

func standInOn(t *testing.T) *queue {
	q := queueOn(t, server)
	q.with("QUEUETY_DSN=", "QUEUETY_BOOTSTRAP="+testbed.Root()+"/testdata/standin.php",
		fmt.Sprintf(`STANDIN_DATABASE=[%q,%q,%q,%q,"wp_"]`, server.Address, testbed.User, testbed.Password, q.db.Name))
	return q
}

func (q *queue) addPHP(code string) uint64 {
	return q.add(job{Handler: "php", MaxAttempts: 1, Payload: fmt.Appendf(nil, `{"eval":%q}`, code)}, do{})
}

func TestRunnerIsResidentAndReportsItsSite(t *testing.T) {
	q := newStandIn(t)
	for range 6 {
		q.addPHP(`file_put_contents('runners', getmypid() . " ", FILE_APPEND);`)
	}
	q.run("flush")
	q.equal("rows", q.tally(), "completed 1 6")
	if runners := len(slices.Compact(slices.Sorted(strings.FieldsSeq(q.read("runners"))))); runners < 2 || runners > 3 {
		t.Errorf("%d runners ran 6 jobs, where the site allows each 3", runners)
	}
}

func TestRunnersDeathIsRecordedWithItsCause(t *testing.T) {
	q := newStandIn(t)
	causes := map[uint64]string{
		q.addPHP(`exit(0);`):                                                                                       "exit() was called",
		q.addPHP(`trigger_error('boom', E_USER_ERROR);`):                                                           "PHP fatal error: boom",
		q.addPHP(`ini_set('memory_limit', '16M'); str_repeat('x', 64 << 20);`):                                     "OutOfMemory",
		q.addPHP(`posix_kill(getmypid(), SIGKILL);`):                                                               "killed by SIGKILL",
		q.addPHP(`$pair = stream_socket_pair(1, 1, 0); fread($pair[0], 1);`):                                       "Timeout",
		q.addPHP(`array_map(fn ($stream) => @fwrite($stream, "garbage\n"), get_resources('stream')); sleep(600);`): "something else than a message",
		q.addPHP(`exec('sleep 600 > /dev/null & echo $! > stray'); fclose(STDERR); exit(1);`):                      "exit() was called",
	}
	good := q.addPHP("")
	q.run("flush", "QUEUETY_MAX_EXECUTION_TIME=3")
	for id, cause := range causes {
		q.contains(q.state(id)+q.lastError(id), "buried 1", cause)
	}
	q.equal("the job after them", q.state(good), "completed 1")
	q.equal("the stray", testbed.Alive(q.awaitPID("stray")), false)
}

func TestRunnerSleepsThroughStopSignals(t *testing.T) {
	q := newStandIn(t)
	id := q.addPHP(`file_put_contents('runner', getmypid() . "\n"); sleep(2) === 0 || exit(1); echo "slept\n";`)
	p := q.start()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP} {
		q.kill(q.awaitPID("runner"), signal)
	}
	p.stop()
	q.equal("state", q.state(id), "completed 1")
	q.contains(p.log(), `"text":"slept"`)
}

func TestRunnerSleepsThroughTheEndOfASubprocess(t *testing.T) {
	q := newStandIn(t)
	id := q.addPHP(`$subprocess = proc_open(['sleep', '0.2'], [], $pipes); sleep(2) === 0 || exit(1);`)
	q.run("flush")
	q.equal("state", q.state(id), "completed 1")
}

func TestSiteThatExitsAtBootIsWaitedFor(t *testing.T) {
	q := newStandIn(t)
	q.open("broken-site")
	q.refused(1, "the site did not load", "flush")
	id := q.addPHP("")
	p := q.start()
	p.awaitReadiness("503 the site does not load; see the log")
	q.equal("liveness", p.get("/healthz"), "200 ok")
	q.must(os.Remove(q.path("broken-site")))
	q.awaitState(id, "completed 1")
}

func TestShutdownWorkGetsAsLongAsAJobAndIsNeverCutInSilence(t *testing.T) {
	const waitsAtShutdown = `register_shutdown_function(function () {
		for ($seconds = 1; !is_file('go'); $seconds++) { file_put_contents('waited', $seconds); sleep(1); }
		echo "synced\n";
	});`
	t.Run("a drain waits", func(t *testing.T) {
		q := newStandIn(t)
		p := q.start()
		q.awaitState(q.addPHP(waitsAtShutdown), "completed 1")
		p.Signal(syscall.SIGTERM)
		q.await("longer than a silent worker is waited for", func() bool {
			seconds, _ := strconv.Atoi(q.read("waited"))
			return seconds > 12 || p.Gone()
		})
		q.open("go")
		p.awaitExit(0)
		q.contains(p.log(), "synced", `"reason":"drained"`)
	})
	t.Run("another worker takes over", func(t *testing.T) {
		q := newStandIn(t)
		p := q.start()
		q.awaitState(q.addPHP(waitsAtShutdown), "completed 1")
		q.kill(p.workers()[0], syscall.SIGTERM)
		q.await("the hook", func() bool { return q.read("waited") != "" })
		q.awaitState(q.addPHP(""), "completed 1")
		q.open("go")
		p.awaitLog(`"reason":"signalled"`)
		q.contains(p.log(), "synced")
	})
	for cause, c := range map[string]struct{ code, limit string }{
		"past the timeout": {waitsAtShutdown, "QUEUETY_MAX_EXECUTION_TIME=5"},
		"keep memory":      {`register_shutdown_function(function () { for ($i = 0; $i < 100; $i++) { $all[] = str_repeat('x', 10 << 20); usleep(50000); } });`, "--memory-limit=500"},
	} {
		t.Run(cause, func(t *testing.T) {
			q := newStandIn(t)
			q.addPHP(c.code)
			_, log, code := q.try("", "flush", c.limit)
			q.equal("exit status", code, 0)
			q.contains(log, "shutdown hooks were cut off", cause)
		})
	}
}

func TestRunnerNeedsNoFunctionThatHostsDisable(t *testing.T) {
	q := newStandIn(t)
	q.write("ini/host.ini", "disable_functions=getmypid,posix_getpid,ini_set,putenv,readlink,exec,proc_open,umask,ini_get_all,error_log,opcache_get_status")
	forks, exits := q.addPHP(`pcntl_fork() === 0 ? exit(0) : pcntl_wait($status);`), q.addPHP(`exit(0);`)
	q.run("flush", "PHP_INI_SCAN_DIR=:"+q.path("ini"))
	q.equal("the job whose fork exits", q.state(forks), "completed 1")
	q.contains(q.lastError(exits), "exit() was called")
}

func TestFileOfWPCLIThatCannotBeReadIsPassedOver(t *testing.T) {
	q := newStandIn(t)
	q.write("wp-load.php", "<?php")
	q.must(os.Chmod(q.write("wp-cli.yml", "path: elsewhere"), 0))
	q.must(os.Chmod(q.dir, 0o777))
	cmd := q.command("doctor", "QUEUETY_BOOTSTRAP=")
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	report, _ := cmd.Output()
	q.contains(string(report), "this user may not read it", "the Queuety plugin is not active")
}
