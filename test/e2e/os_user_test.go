package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// stranger is a user with no entry in /etc/passwd.
const stranger = 61234

// openToOtherUsers skips the test without root, and else lets any user write in the test's directory.
func (q *queue) openToOtherUsers() {
	if os.Geteuid() != 0 {
		q.Skip("only root can run the pool as another user")
	}
	q.must(os.Chmod(q.dir, 0o777))
}

// newForStranger is a queue whose pools are started as root, and told to run as the stranger.
func newForStranger(t *testing.T) *queue {
	q := newQueue(t)
	q.openToOtherUsers()
	q.with(fmt.Sprint("QUEUETY_OS_USER=", stranger))
	return q
}

// ofRootAlone makes a folder that only root can enter.
func (q *queue) ofRootAlone() string {
	q.must(os.MkdirAll(q.path("root"), 0o700))
	return q.path("root")
}

// lowAddress is a free port of loopback that only root may listen on.
func (q *queue) lowAddress(from int) string {
	for port := from; port < 1024; port++ {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			q.must(listener.Close())
			return listener.Addr().String()
		}
	}
	q.Fatal("no low port is free")
	return ""
}

// shellSays has a flush run a job of that shell code, and returns what it prints.
func (q *queue) shellSays(code string, words ...string) string {
	q.Helper()
	_ = os.Remove(q.path("said"))
	q.shell("say", "{ "+code+"; } >said 2>&1")
	q.add(job{Handler: "say", MaxAttempts: 1}, do{})
	q.contains(q.run(append(words, "flush")...), "1 completed")
	return strings.Join(strings.Fields(q.read("said")), " ")
}

func TestOSUserIsANameOrANumber(t *testing.T) {
	q := newForStranger(t)
	const identity = `id -u; id -G; echo $HOME $USER $LOGNAME`
	q.equal("a number without an entry", q.shellSays(identity), "61234 61234 / 61234 61234")

	nobody, err := user.Lookup("nobody")
	q.must(err)
	groups, err := exec.Command("id", "-G", "nobody").Output()
	q.must(err)
	want := fmt.Sprint(nobody.Uid, " ", strings.TrimSpace(string(groups)), " ", nobody.HomeDir, " nobody nobody")
	for _, name := range []string{" Nobody ", nobody.Uid} {
		q.equal(name, q.shellSays(identity, "--os-user="+name), want)
	}
	q.equal("root", q.shellSays("id -u", "--os-user=root"), 0)
	q.equal("without a site", q.shellSays("id -u", "QUEUETY_OS_USER="), 0)
}

func TestOSUserHasAllItsGroups(t *testing.T) {
	q := newForStranger(t)
	q.write("passwd", "site:x:61234:61000::/srv/site:/bin/false\n")
	q.write("group", "sites:x:61000:\nmedia:x:61001:other,site\nother:x:61002:other\n")
	// The pool gets those files in a mount namespace of its own.
	const withOwnUsers = `mount --bind passwd /etc/passwd && mount --bind group /etc/group && exec "$0" "$@"`
	q.words, q.program = slices.Insert(q.words, 0, "--mount", "sh", "-c", withOwnUsers, q.program), "unshare"
	q.equal("its groups, home and name", q.shellSays(`id -G; echo $HOME $USER`), "61000 61001 /srv/site site")
}

func TestOSUserThatCannotBeObeyedIsRefused(t *testing.T) {
	q := newForStranger(t)
	for _, name := range []string{"no such user", "-1", "4294967295"} {
		q.refused(2, "--os-user is \""+name+"\": /etc/passwd has no such user", "--os-user="+name)
		q.refused(2, "no such user", "status", "--os-user="+name)
	}
	// setpriv takes the pool's place, so its options come first.
	q.words, q.program = slices.Insert(q.words, 0, "", q.program), "setpriv"
	for option, cause := range map[string]string{
		"--bounding-set=-setuid":        "set the user: operation not permitted; start this as that user, or give --os-user=root",
		"--securebits=+no_setuid_fixup": "keep root's capabilities",
		fmt.Sprint("--reuid=", 61235):   "started as 61235, and only root can become another user",
	} {
		q.words[0] = option
		q.refused(2, cause, "flush")
	}
	q.words[0] = fmt.Sprint("--reuid=", stranger)
	q.equal("the user that it is already", q.shellSays("id -u"), stranger)
}

func TestWhatTheOSUserCannotReachIsNamed(t *testing.T) {
	q := newForStranger(t)
	closed := q.ofRootAlone()
	q.shell("private", "true")
	q.must(os.Mkdir(q.path("other"), 0o755))
	q.must(os.Rename(q.path("handlers/private"), q.path("other/private")))
	q.must(os.Chmod(q.path("other/private"), 0o700))
	program := q.write("root/program", "#!/bin/sh")
	for cause, words := range map[string][]string{
		"run the worker program " + program:          {"--child=" + program},
		"enter the folder of handlers " + closed:     {"--handlers=" + closed},
		"run the handler " + q.path("other/private"): {"--handlers=" + q.path("other")},
		"write to TMPDIR " + closed:                  {"TMPDIR=" + closed},
		"read SSL_CERT_FILE " + program:              {"SSL_CERT_FILE=" + program},
		"read the bootstrap file " + program:         {"--bootstrap=" + program},
		"run PHP " + program:                         {"--bootstrap=" + program, "--php=" + program},
	} {
		cause = "that user cannot " + cause + ": permission denied; change that, or name another user with --os-user"
		q.refused(2, cause, words...)
		q.contains(q.finding("os user", words...), "fail ", cause)
	}
	cmd := q.command()
	cmd.Dir = closed
	p := q.launch(cmd)
	p.awaitExit(2)
	q.contains(p.log(), "cannot enter the working directory "+closed, "--os-user")
}

func TestWhatOnlyRootCanUseIsOpenedFirst(t *testing.T) {
	q := newForStranger(t)
	socket := q.ofRootAlone() + "/control"
	q.with("QUEUETY_DSN=", "QUEUETY_DSN_FILE="+q.write("root/dsn", q.db.DSN(server.Address)), "QUEUETY_CONTROL="+socket)
	for range 2 { // the first cannot remove its socket
		p := q.launch(q.command("--listen=" + q.lowAddress(900)))
		p.awaitIdle(1)
		q.contains(q.run("scale", "--workers=2"), "2 to 2 workers")
		p.awaitIdle(2)
		q.awaitState(q.add(job{}, do{}), "completed 1")
		q.contains(q.run("drain"), "Drained")
		p.stop()
	}
	q.contains(q.run("status"), "default")
	q.contains(q.finding("database"), "ok ")

	address := q.lowAddress(960)
	console := q.launch(q.command("console", "--listen="+address, "--password-file="+q.write("root/password", "a long enough secret")))
	console.awaitLog("http://" + address)
	console.checkIsStrangers()
	console.stop()
}

func (p *pool) checkIsStrangers() {
	p.q.Helper()
	p.q.contains(readFile(p.q, fmt.Sprint("/proc/", p.pid(), "/status")), "Uid:\t61234\t61234\t61234\t61234")
}

func TestOSUserRemovesItsSocketFromASharedFolder(t *testing.T) {
	q := newForStranger(t)
	q.must(os.Chmod(q.dir, 0o777|os.ModeSticky))
	p := q.start("--control=" + q.path("control"))
	p.awaitIdle(1)
	p.stop()
	_, err := os.Lstat(q.path("control"))
	q.equal("the socket is gone", os.IsNotExist(err), true)
}

// terminal returns the end of a new pseudo-terminal that a program takes as its own.
func (q *queue) terminal() *os.File {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	q.must(err)
	q.must(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	q.must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	q.must(err)
	q.Cleanup(func() { _, _ = terminal.Close(), master.Close() })
	return terminal
}

func TestSitesCodeKeepsNothingOfRoots(t *testing.T) {
	q := newLongLived(t)
	q.openToOtherUsers()
	q.ofRootAlone()
	// A command's PHP is the pool's own child, so it is the nearest to what root had.
	bootstrap := q.write("boot.php", `<?php file_put_contents('seen', json_encode([
		posix_setuid(0), posix_setgid(0), posix_getgroups(), preg_match('/CapPrm:\s0+$/m', file_get_contents('/proc/self/status')),
		(bool) @fopen('/dev/tty', 'r'), (bool) @fopen('php://fd/9', 'r'), (bool) @fopen('/proc/' . posix_getppid() . '/environ', 'r'),
	])); require '`+q.write("standin.php", readFile(q, testbed.Root()+"/testdata/standin.php"))+`';`)
	cmd := q.command("status", "--bootstrap="+bootstrap, fmt.Sprint("--os-user=", stranger))
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `"$@" 9<` + q.write("root/secret", "") + "; exit $?", "sh"}, cmd.Args...)
	cmd.Stdin, cmd.SysProcAttr = q.terminal(), &syscall.SysProcAttr{Setsid: true, Setctty: true}
	q.launch(cmd).awaitExit(0)
	q.equal("what it can do", q.read("seen"), "[false,false,[61234],1,false,false,false]")
}

func TestAsPID1AndAnotherUserItMeasuresAndEndsItsProcesses(t *testing.T) {
	q := newLongLived(t)
	q.openToOtherUsers()
	q.with("QUEUETY_BOOTSTRAP="+q.write("standin.php", readFile(q, testbed.Root()+"/testdata/standin.php")), "QUEUETY_LISTEN=127.0.0.1:0")
	cmd := q.command(fmt.Sprint("--os-user=", stranger), "--isolation=job", "--memory-limit=2000", "QUEUETY_RESOURCE_SYSTEM_MEMORY_AWARENESS=off")
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", enter, "sh"}, cmd.Args...)
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID | syscall.CLONE_NEWNS
	p := q.launch(cmd)
	q.equal("a fork", q.evaluate(`[posix_getuid(), opcache_get_status(false)['opcache_enabled']]`), "[61234,true]")

	doomed := q.addPHP(`exec('setsid sleep 600 >/dev/null 2>&1 &'); ini_set('memory_limit', '-1'); $held = str_repeat('x', 400 << 20);
		while (!is_file('go')) { usleep(5000); } posix_kill(getmypid(), SIGKILL);`)
	q.await("a reading that has the job", func() bool {
		headroom := p.metric("memory_headroom_bytes") >> 20
		return headroom > 0 && headroom < 1600
	})
	q.open("go")
	q.awaitState(doomed, "buried 1")
	q.await("only a worker and a template, and no stray or zombie", func() bool { return len(p.children()) == 2 })
	p.stop()
}
