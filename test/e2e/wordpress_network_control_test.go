//go:build wordpress || host

package e2e

import (
	"testing"
)

func TestWordPressNetworkNamesASiteThatFailsAndShowsTheOthers(t *testing.T) {
	n := newNetwork(t, "example.test/broken/", "example.test/unreadable/", "example.test/well/", "example.test/skipped/")
	chat := n.withChat()
	for id := 2; id <= 4; id++ {
		n.on(id, event("probe", `is_file(path('mended')) || throw new \Exception('no stock');`+noteSite("retried")))
	}
	n.run("flush")
	n.breakable()
	n.write("broken", "2")
	n.php(`switch_to_blog(2);` + event("probe_1", ""))
	n.start("--skip-sites=5")
	n.await("both notices", func() bool { list, _ := chat.told(false); return list == "new failed probe, new site" })
	n.contains(chat.expect("new failed probe", "new site"), "3 events of probe failed for good. This is so on 3 sites.", "doctor --url=example.test/broken/")

	c := n.openConsole()
	n.exec("ALTER TABLE wp_3_options RENAME COLUMN option_value TO gone")
	c.awaitPage("sites", "no_such_function")
	n.contains(c.page("sites"), "no pool serves it")
	for _, address := range []string{"", "jobs", "queues", "recurring"} {
		c.awaitPage(address, "The site example.test/unreadable/ cannot be read")
		n.lacks(c.page(address), "The database has not answered")
	}
	n.contains(c.page("recurring"), "example.test/well/")

	n.open("mended")
	n.contains(c.page("confirm?verb=retry&all=1"), "example.test/broken/", "example.test/well/")
	c.apply(c.confirm("verb=retry&all=1", "Retry "), "example.test/broken/")
	n.awaitNote("retried@4")
}

func TestWordPressNetworkPoolJudgesNothingThatOnlyAnotherCanSee(t *testing.T) {
	n := newNetwork(t, "example.test/two/", "example.test/three/")
	chat := n.withChat()
	n.on(2, event("probe_1", `throw new \Exception('no stock');`)+event("probe_2", ""))
	n.run("flush")
	first := n.start("--sites=2", "--expect=probe_2=1h")
	chat.expect("new failed probe_1")
	first.stop()
	// So a pool that has never seen it complete would find it overdue.
	n.exec(`UPDATE wp_queuety_pool_machines SET reading = REGEXP_REPLACE(reading, '"since":"[0-9]+', '"since":"2001')`)
	n.start("--sites=3", "--queue=other", "--expect=probe_2=1h")
	n.on(3, event("probe_3", `throw new \Exception('no stock');`))
	chat.expect("new failed probe_1", "new failed probe_3")
	n.run("delete", n.listed("--sites=3", "--handler=probe_3"), "--sites=3", "--source=cron")
	n.lacks(chat.expect("new failed probe_1", "new failed probe_3", "over failed probe_3"), "All is well")
}
