//go:build wordpress || host

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/parent/notices"
	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const whoAmI = `note(posix_geteuid() . '@' . get_current_blog_id() . getenv('WHICH_PHP'));`

func TestHostRunsEachSiteAsItsOwnerAndHoldsNothingForAnIdleOne(t *testing.T) {
	other := privateServer(t)
	m := machineFor(t)
	plain, network, away, roots := m.add("plain"), m.add("network"), m.addOn("away", other), m.add("roots")
	m.must(exec.Command("chown", "-R", "0:0", roots.Dir).Run())
	m.configure(`- {path: ` + plain.Dir + `, php: ` + m.write("own-php", "#!/bin/sh\nWHICH_PHP=+own exec php \"$@\"") + `}`)
	m.must(network.BecomeNetwork())
	shop, err := network.AddSite("example.test/shop/")
	m.must(err)
	m.must(shop.PutEventsOff())
	_, err = shop.Eval(event("probe", whoAmI))
	m.must(err)
	for _, s := range []tenant{plain, network, away, roots} {
		s.php(event("probe", whoAmI) + later(whoAmI))
	}
	away.php(`as_enqueue_async_action('probe_1', ['throw new \Exception("out of stock");']); as_enqueue_async_action("no\nhook");`)
	chat := m.newChat()
	h := m.startHost("--notify=" + chat.url)

	m.contains(h.awaitSite(roots.Dir, "refused"), "root owns", "os-user")
	for s, want := range map[tenant]string{plain: "U@1+own U@1+own", network: "U@1 U@1 U@2", away: "U@1 U@1"} {
		s.awaitNoteCount(strings.Count(want, "U"))
		h.awaitSite(s.Dir, "idle")
		m.equal(s.Dir, s.sortedNotes(), strings.ReplaceAll(want, "U", fmt.Sprint(s.UID)))
	}
	m.equal("the notes of root's site", roots.read("notes"), "")
	m.await("only the watcher, and no connection", func() bool {
		return len(h.children()) == 1 && m.query("SELECT COUNT(*) FROM information_schema.processlist WHERE user IN (?, ?)",
			fmt.Sprint("site", plain.UID), fmt.Sprint("site", network.UID)) == "0"
	})
	plain.php(later(`note('new');`))
	_, err = shop.Eval(`wp_schedule_single_event(time() + 3, 'probe', ['note("ahead");']);`)
	m.must(err)

	m.await("a notice", func() bool {
		_, text := chat.told(false)
		return strings.Contains(text, "probe_1") && strings.Contains(text, `no\nhook`)
	})
	_, told := chat.told(false)
	chat.mu.Lock()
	m.equal("a notice with a line's end", slices.ContainsFunc(chat.notices, func(n notices.Notice) bool { return strings.Contains(n.Text, "\n") }), false)
	chat.mu.Unlock()
	m.contains(told, away.Dir, fmt.Sprintf("sudo -u '#%d' queuety-pool", away.UID))
	m.contains(m.run("host", "status"), away.Dir+": 1 action of probe_1 failed", plain.Dir, "http://example.test")
	m.equal("its failures", h.metric(`site_jobs_total{outcome="failed",site="`+away.Dir), 2)
	m.equal("the refused site's metric", h.metric(`site_failing{site="`+roots.Dir), 1)
	m.equal("readiness", h.get("/readyz"), "200 ready")
	report, _, code := m.try("", "host", "doctor", "--format=csv", plain.Dir, roots.Dir)
	m.contains(report, plain.Dir+",database,ok", roots.Dir+",host,fail")
	m.equal("doctor's exit status", code, 1)

	m.contains(m.run("host", "notify-test", "--notify="+chat.url), "1. http://127.0.0.1", "delivered")

	c := m.openConsole("host")
	m.contains(c.page(""), plain.Dir, network.Dir, "1 action of probe_1 failed", "root owns")
	pagesOf := func(path string) string {
		return regexp.MustCompile(`href="(site-\w+)/"[^>]*>` + path + `<`).FindStringSubmatch(c.page(""))[1]
	}
	c.awaitPage(pagesOf(away.Dir)+"/", "probe_1")
	m.lacks(c.page(pagesOf(plain.Dir)+"/"), "probe_1")
	c.stop()

	plain.awaitNote("new")
	network.awaitNote("ahead")
	h.stop()
	m.awaitNoProcesses()
}

func TestHostKeepsToItsWorkersAndLetsJobsFinishHoweverItEnds(t *testing.T) {
	m := newMachine(t)
	sites := []tenant{m.add("a"), m.add("b"), m.add("c"), m.add("d"), m.add("e"), m.add("f")}
	for _, s := range sites {
		s.php(later(`gate('go');`))
	}
	noted := func(note string) []tenant {
		return slices.DeleteFunc(slices.Clone(sites), func(s tenant) bool { return s.timesNoted(note) == 0 })
	}
	for round, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGUSR2} {
		h := m.startHost("--max-workers=2")
		m.await("two jobs, and any others in line", func() bool {
			return len(noted("at go")) == 2*(round+1) && h.metric(`host_sites{state="queued"`) >= 4-2*round
		})
		switch h.Signal(signal); signal {
		case syscall.SIGTERM:
			h.awaitReadiness("503 draining")
		case syscall.SIGKILL:
			h.awaitExit(-1)
		default:
			h.awaitExit(0)
		}
		for _, s := range noted("at go") {
			s.open("go")
			s.awaitRows("complete", "SELECT status FROM wp_actionscheduler_actions WHERE hook = 'probe'")
		}
		if signal == syscall.SIGTERM {
			h.awaitExit(0)
		}
		m.awaitNoProcesses()
		m.equal("the jobs that have started", len(noted("at go")), 2*(round+1))
	}
	for _, s := range sites {
		m.equal(s.Dir, s.sortedNotes(), "at go past go")
	}
}

func TestHostFollowsItsFileAndItsSites(t *testing.T) {
	m := newMachine(t)
	first := m.add("first")
	m.configure("- {path: /a, max-worker: 2}")
	const fault = `host.yaml, line 4: "max-worker" is no key here`
	m.refused(2, fault, "host", "--config="+m.path("host.yaml"))
	m.configure()
	m.must(os.Chown(m.path("host.yaml"), first.UID, first.UID))
	m.refused(2, fmt.Sprint(first.UID, " can change"), "host", "--config="+m.path("host.yaml"))
	m.must(os.Chown(m.path("host.yaml"), 0, 0))
	h := m.startHost()
	h.awaitSite(first.Dir, "idle")
	m.refused(1, "only one host", "host", "--config="+m.path("host.yaml"))

	m.configure("- {path: /a, max-worker: 2}")
	h.reload()
	h.awaitLog("the host goes on with the last good settings")
	_, warning, _ := m.try("", "host", "status")
	m.contains(warning, "line 4", "max-worker")

	// These need no reload, nor the end of a long job.
	first.php(event("probe", `gate('long');`))
	first.awaitNote("at long")
	second, backup := m.add("second"), m.path("www/backup")
	second.php(later(`note('found');`))
	m.must(first.ChangeLogin())
	first.php(later(`note(basename(ABSPATH));`))
	m.must(exec.Command("cp", "-al", first.Dir, m.path("new/backup")).Run())
	m.must(os.Rename(m.path("new/backup"), backup))
	second.awaitNote("found")
	first.awaitNote("first")
	m.contains(h.awaitSite(backup, "refused"), "same tables as "+first.Dir)

	m.configure("- {path: "+backup+", skip: true}", "- {path: "+first.Dir+", env: {WORD: new}}")
	m.must(os.Rename(second.Dir, m.path("new/second")))
	h.reload()
	m.await("both to be forgotten", func() bool { return h.row(backup).Site+h.row(second.Dir).Site == "" })
	first.php(later(`note(getenv('WORD'));`))
	first.awaitNote("new")
	const hostsRow = "SELECT JSON_UNQUOTE(JSON_EXTRACT(reading, '$.state')) FROM {pool_machines} WHERE machine LIKE '%:host'"
	first.awaitRows("ready", hostsRow)
	second.awaitRows("stopped", hostsRow)
	m.equal("its state", h.row(first.Dir).State, "working")
	first.open("long")
	first.awaitNote("past long")
	h.stop()
}

func TestHostOutlastsItsWatcherASitesPoolAndASitesDatabase(t *testing.T) {
	m := newMachine(t)
	killed, cutOff := m.add("killed"), m.add("cut-off")
	killed.php(later(`exec('setsid sleep 600 >/dev/null 2>&1 &'); gate('go');`))
	cutOff.php(later(`note('back');`))
	config := cutOff.read("wp-config.php")
	cutOff.write("wp-config.php", strings.Replace(config, server.Address, testbed.FreeAddress(), 1))
	h := m.startHost()

	h.awaitSite(cutOff.Dir, "failing")
	killed.awaitNote("at go")
	for _, task := range []string{"serve\x00" + killed.Dir, "watch"} {
		m.kill(h.helper(task), syscall.SIGKILL)
	}
	h.awaitLog("the watcher has ended")
	killed.open("go")
	killed.awaitRows("complete", "SELECT status FROM wp_actionscheduler_actions WHERE hook = 'probe'")
	killed.php(later(`note('next');`))
	cutOff.write("wp-config.php", config)
	h.reload()
	cutOff.awaitNote("back")
	killed.awaitNote("next")
	m.equal("its notes", killed.sortedNotes(), "at go next past go")
	h.stop()
	m.awaitNoProcesses()
}

// helper waits for the one whose command line has that text.
func (h host) helper(text string) (pid int) {
	h.q.Helper()
	h.q.await("the helper "+text, func() bool {
		return slices.ContainsFunc(h.children(), func(child int) bool {
			pid = child
			line, _ := os.ReadFile(fmt.Sprint("/proc/", child, "/cmdline"))
			return strings.Contains(string(line), "helper\x00"+text)
		})
	})
	return pid
}
