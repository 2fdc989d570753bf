//go:build wordpress

package e2e

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/store"
)

// scheduleNote adds one whose PHP job notes the word and its site.
func scheduleNote(word string, flags ...string) []string {
	payload, _ := json.Marshal(map[string]string{"eval": noteSite(word)})
	return append([]string{"schedule", "add", word, "--handler=php", "--payload=" + string(payload)}, flags...)
}

func TestWordPressNetworkOpensASiteForItsTickAndForOneThatWasHeldUp(t *testing.T) {
	n := newNetworkWithPlugins(t)
	n.addSite("example.test/two/", "queuety")
	const url, table = "--url=example.test/two/", "wp_2_queuety_pool_schedules"
	n.refused(2, "give --url", scheduleNote("tick", "--every=1h")...)
	p := n.start("--housekeeping=1s")
	n.run(scheduleNote("tick", "--every=1h", url)...)
	n.exec("UPDATE " + table + " SET next_at = NOW() + INTERVAL 2 SECOND")
	n.awaitNote("tick@2")
	n.await("the site to close", func() bool { return p.metric("sites_open") == 0 })

	// As after a clock that was a year ahead.
	n.exec("UPDATE " + table + " SET every_s = 2, next_at = NOW() + INTERVAL 1 YEAR, valid_from = NOW() + INTERVAL 1 YEAR")
	n.awaitRows("1", "SELECT COUNT(*) >= 3 FROM wp_2_queuety_jobs WHERE status = 'completed'")
	n.on(2, `wp_schedule_event(time() + 3600, 'daily', 'my_daily');`)
	n.contains(n.run("schedule", "list", "--format=csv"), "example.test/two/,queuety,tick,php,default,every 2s,once,", "example.test/two/,cron,,my_daily,,every 1d,,on,")
}

func TestWordPressJobOfAClassThatADeployBringsSpendsNoAttempt(t *testing.T) {
	s := newSite(t)
	id := s.add(job{Handler: "stock", MaxAttempts: 1}, do{})
	s.start("QUEUETY_HANDLER_WAIT=").awaitLog("the workers have no such handler")
	s.equal("the job", s.state(id), "pending 0")
	s.writePlugin(1)
	s.php(`update_option('active_plugins', ['queuety/queuety.php', 'stock/stock.php']);`)
	s.awaitState(id, "completed 1")
}

func TestHostStartsAPoolForATickAndItsResidentHandler(t *testing.T) {
	m := newMachine(t)
	s := m.add("shop")
	s.must(s.wp.AddQueuety())
	s.write("handlers/report", "#!/bin/sh\nwhile read -r job; do echo '{\"done\":true}' >&\"$QUEUETY_FD\"; done")
	m.configure("- {path: " + s.Dir + ", handlers: " + s.path("handlers") + ", resident: report}")
	m.startHost().awaitSite(s.Dir, "idle")
	s.must(store.Schedule(t.Context(), s.db, store.DefaultTable, store.Periodic{Name: "report", Every: 3 * time.Second, Job: job{Handler: "report"}}))
	s.awaitRows("1", "SELECT COUNT(*) >= 2 FROM {jobs} WHERE status = 'completed' AND attempts = 1")
}
