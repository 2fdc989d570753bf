//go:build wordpress || host

package e2e

import (
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file holds a host to the threat model of docs/host.md.

// withinReach lists what the PHP that runs it can get of a site, and of the host. It is given a running job of the site's, and its folders.
const withinReach = `function within_reach(string $site, string $state, int $pid, string $temp, string $template): string {
	$below = function (int $pid) use (&$below): array {
		$children = preg_split('/\s+/', implode(array_map(fn ($file) => @file_get_contents($file), glob("/proc/$pid/task/*/children"))), -1, PREG_SPLIT_NO_EMPTY);
		return array_merge([$pid], ...array_map($below, array_map('intval', $children)));
	};
	$parent = fn (int $pid): int => (int) explode(' ', strrchr(file_get_contents("/proc/$pid/stat"), ')'))[2];
	for ($host = $pid; !str_contains(file_get_contents("/proc/$host/cmdline"), '--config'); $host = $parent($host));
	$all = $below($host);
	$text = fn (array $files): string => implode(array_map(fn ($file) => is_file($file) ? @file_get_contents($file, length: 1 << 20) : '', $files));
	$ofAll = fn (string $name): array => array_merge(...array_map(fn ($pid) => glob("/proc/$pid/$name") ?: [], $all));
	$seen = $text([...$ofAll('cmdline'), ...$ofAll('environ'), ...glob("$temp/*"), ...glob("$state/*")]) . json_encode([getenv(), $_SERVER]);
	return implode(' ', array_keys(array_filter([
		'login' => (bool) @file_get_contents("$site/wp-config.php"),
		'payload' => str_contains($seen, 'secret-' . 'payload'),
		'environment' => str_contains($seen, 'secret-' . 'variable'),
		'output' => (bool) @readlink("/proc/$pid/fd/1"),
		'memory' => (bool) @fopen("/proc/$pid/mem", 'r'),
		'code' => (bool) preg_grep('~^' . preg_quote($site) . '/~', array_keys(opcache_get_status()['scripts'])),
		'signal' => posix_kill($pid, 0),
		'temp' => @scandir($temp) !== false,
		'template' => is_writable($template),
		'notify' => str_contains($seen, '` + testbed.Password + `'),
		'control' => (bool) @stream_socket_client("unix://$state/control"),
		'helpers' => (bool) array_filter($all, fn ($pid) => preg_match('/helper|--config/', file_get_contents("/proc/$pid/cmdline")) && @fopen("/proc/$pid/mem", 'r')),
		'watcher' => (bool) array_filter($all, fn ($pid) => preg_match('/helper.watch|--config/', file_get_contents("/proc/$pid/cmdline")) && posix_kill($pid, 0)),
	])));
}`

func TestHostKeepsOneSitesCodeFromAnother(t *testing.T) {
	m := newMachine(t)
	victim, intruder := m.add("victim"), m.add("intruder")
	m.configure(`- {path: ` + victim.Dir + `, env: {KEY: secret-variable}}`)
	for _, s := range []tenant{victim, intruder} {
		s.plugin("reach", withinReach)
	}
	reach := func(where string) string {
		return fmt.Sprintf(`note('reach: ' . within_reach('%s', '%s', %s));`, victim.Dir, m.path("state"), where)
	}
	const own = `getmypid(), sys_get_temp_dir(), ini_get('opcache.lockfile_path')`
	victim.php(later(`file_put_contents(sys_get_temp_dir() . '/job', 'secret-payload'); echo 'secret-payload';` + reach(own) +
		`file_put_contents(path('where'), json_encode([` + own + `])); gate('go');`))
	intruder.php(later(`gate('go');` + reach(`...json_decode(file_get_contents(path('where')))`)))
	h := m.startHost("QUEUETY_NOTIFY=" + m.newChat().url)

	victim.awaitNote("at go")
	h.helper("watch")
	m.equal("what a site has of its own", victim.notes()[0], "reach: login payload environment output memory code signal temp template")
	intruder.write("where", victim.read("where"))
	intruder.open("go")
	intruder.awaitNoteCount(3)
	m.equal("what it has of another's", intruder.notes()[2], "reach:")
	victim.open("go")
	h.stop()
}

// watchedByRoot makes a folder of root's with a file in it. touched reports whether any process has since opened or changed either.
func (m machine) watchedByRoot() (file string, touched func() bool) {
	m.ofRootAlone()
	file = m.write("root/wp-config.php", "<?php")
	events, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	m.must(err)
	m.Cleanup(func() { _ = unix.Close(events) })
	_, err = unix.InotifyAddWatch(events, m.path("root"), unix.IN_ALL_EVENTS)
	m.must(err)
	return file, func() bool {
		read, _ := unix.Read(events, make([]byte, 4096))
		return read > 0
	}
}

// socketToServer leads to the database server. users lists who has connected to it.
func (m machine) socketToServer() (path string, users func() []uint32) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: m.path("socket")})
	m.must(err)
	m.Cleanup(func() { _ = listener.Close() })
	m.must(os.Chmod(m.path("socket"), 0o777))
	var mu sync.Mutex
	seen := map[uint32]bool{}
	pass := func(from *net.UnixConn) {
		defer func() { _ = from.Close() }()
		raw, _ := from.SyscallConn()
		_ = raw.Control(func(fd uintptr) {
			peer, _ := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
			mu.Lock()
			defer mu.Unlock()
			seen[peer.Uid] = true
		})
		if to, err := net.Dial("tcp", server.Address); err == nil {
			go func() { _, _ = io.Copy(to, from); _ = to.Close() }()
			_, _ = io.Copy(from, to)
		}
	}
	go func() {
		for conn, err := listener.AcceptUnix(); err == nil; conn, err = listener.AcceptUnix() {
			go pass(conn)
		}
	}()
	return m.path("socket"), func() []uint32 {
		mu.Lock()
		defer mu.Unlock()
		return slices.Sorted(maps.Keys(seen))
	}
}

func TestHostDoesNothingAsRootThatASiteNames(t *testing.T) {
	m := newMachine(t)
	sly, linked, borrower := m.add("sly"), m.add("linked"), m.add("borrower")
	rootsFile, touched := m.watchedByRoot()
	socket, users := m.socketToServer()
	sly.php(later(`symlink('` + m.path("root") + `', sys_get_temp_dir() . '/link') && symlink('` + rootsFile + `', sys_get_temp_dir() . '/file') && note('ran');`))
	sly.write("wp-config.php", strings.Replace(sly.read("wp-config.php"), server.Address, "localhost:"+socket, 1))
	for _, link := range []string{sly.path(".user.ini"), sly.path("wp-cli.yml"), sly.path(".env"), sly.path(".maintenance"), linked.path("wp-config.php")} {
		_ = os.Remove(link)
		m.must(os.Symlink(rootsFile, link))
	}
	// Its own code would run as the owner of that wp-content.
	m.must(os.RemoveAll(borrower.path("wp-content")))
	m.must(os.Symlink(sly.path("wp-content"), borrower.path("wp-content")))
	// With a user of its own named, a link must not take the place of the site that it leads to.
	m.must(os.Symlink(sly.Dir, m.path("www/alias")))
	m.configure(fmt.Sprintf("- {path: %s, os-user: %d}", m.path("www/alias"), borrower.UID))
	m.must(exec.Command("mkfifo", m.path("www/pipe")).Run())

	for range 2 { // the second finds the links in the temporary folder
		h := m.startHost()
		sly.awaitNote("ran")
		h.awaitSite(sly.Dir, "idle")
		h.awaitSite(linked.Dir, "failing")
		m.contains(h.awaitSite(borrower.Dir, "refused"), fmt.Sprint(borrower.UID, " can change"))
		m.await("the watcher's look", func() bool { return len(users()) >= 2 })
		h.stop()
	}
	m.try("", "host", "doctor", "--config="+m.path("host.yaml"))
	m.equal("who has connected", users(), []int{sly.UID, 65533})
	m.equal("root's folder has been touched", touched(), false)
	m.read("root/wp-config.php")
	m.equal("the test's own read shows", touched(), true)
}

func TestHostEndsAndNamesASiteThatRunsWild(t *testing.T) {
	m := newMachine(t)
	good, hangs, forks, leaks, floods := m.add("good"), m.add("hangs"), m.add("forks"), m.add("leaks"), m.add("floods")
	good.php(later(`gate('go');`))
	m.must(hangs.Configure(`sleep(600);`))
	forks.php(later(`exec('for i in $(seq 600); do sleep 600 & done; wait');`))
	leaks.php(later(`ini_set('memory_limit', '-1'); for ($held = []; count($held) < 300; usleep(20000)) { $held[] = str_repeat('x', 10 << 20); } note('survived');`))
	floods.php(later(`foreach (glob('/proc/self/fd/*') as $fd) { $pipes[] = @fopen('php://fd/' . basename($fd), 'w'); }
		for ($i = 0; $i < 2000; $i++) { foreach (array_filter($pipes) as $pipe) { stream_set_blocking($pipe, false); @fwrite($pipe, str_repeat('x', 65536)); } }`))
	h := m.startHost("--memory-limit=1500", "--max-workers=4")
	doctor := m.launch(m.command("host", "doctor", "--format=csv", hangs.Dir))

	good.awaitNote("at go")
	m.contains(h.awaitSite(forks.Dir, "failing"), "more than 272 processes")
	for _, s := range []tenant{leaks, floods} {
		m.await("a failure on "+s.Dir, func() bool { return h.row(s.Dir).Failed > 0 || h.row(s.Dir).State == "failing" })
		h.awaitLog(`"site":"` + s.Dir + `","error"`)
	}
	m.equal("the leak's notes", leaks.read("notes"), "")
	good.open("go")
	good.php(later(`note('next');`))
	good.awaitNote("next")
	m.equal("the good site's notes", good.sortedNotes(), "at go next past go")
	m.contains(h.awaitSite(hangs.Dir, "failing"), "has not been read within")
	doctor.awaitExit(1)
	m.contains(doctor.log(), hangs.Dir+",site,fail", "has not been read within")
	if size := len(h.log()); size > 8<<20 {
		t.Errorf("the log has %d bytes", size)
	}
	h.stop()
	m.awaitNoProcesses()
}

func TestHostIsNotHeldUpBySitesThatHangAsTheyBootOrHaveBrokenTables(t *testing.T) {
	m := newMachine(t)
	first, second, third, broken := m.add("a"), m.add("b"), m.add("c"), m.add("d")
	first.plugin("hang", `sleep(600);`)
	second.plugin("hang", `sleep(600);`)
	third.php(later(`note('ran');`))
	broken.exec("CREATE TABLE {pool_hook_claims} (x INT)")
	h := m.startHost("--max-workers=1")
	third.awaitNote("ran")
	h.awaitLog("has not booted within 10s")
	m.equal("the two that hang", slices.Sorted(slices.Values([]string{h.row(first.Dir).State, h.row(second.Dir).State})), "[failing starting]")
	m.await("the broken site to need attention", func() bool { return h.metric(`attention{kind="site",site="`+broken.Dir) > 0 })
	m.lacks(h.log(), "runs its jobs again")
}
