//go:build wordpress || host

package e2e

import "testing"

func TestWordPressCronConfirmationHoldsOnlyForTheEventAsItWasShown(t *testing.T) {
	s := newPlainSite(t)
	schedule := `wp_schedule_single_event(1, 'probe_1', [` + quoted(`note('ran'); gate('go'); throw new \Exception('no');`) + `]);`
	s.php(schedule)
	c := s.openConsole()
	const list = "jobs?handler=probe_1"
	page := "job?id=" + s.listed("--handler=probe_1")
	cancels := c.confirmEachWay(page, list, "cancel", "pending")
	p := s.start()
	s.awaitNote("at go")
	c.eachIsRefused(cancels, "has become processing")
	s.open("go")
	s.await("the failure", func() bool { return s.listed("--status=failed") != "" })
	p.stop()

	c.awaitPage(page, `class="pill failed"`)
	c.awaitPage(list, `class="pill failed"`)
	deletes := c.confirmEachWay(page, list, "delete", "failed")
	s.php(schedule) // the same time and arguments give the same id
	c.eachIsRefused(deletes[:1], "has become pending")
	s.run("flush")
	c.eachIsRefused(deletes[1:], "is failed again")
	s.equal("runs", s.timesNoted("ran"), 2)
	s.contains(c.latestChange(c.confirm(c.button(list, "delete-all"), "Delete 1 job?")), "1 of 1 deleted")
}
