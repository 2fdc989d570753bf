//go:build browser && host

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestPagesLeadAnOwnerFromAMailToAMendedShop(t *testing.T) {
	s := newActionSite(t)
	inbox := s.withInbox()
	s.plugin("shop", `add_action('send_invoice', function ($order) {
			is_file(Hooked\path('mended')) || throw new Exception("order $order: the mail service gave a 401 response");
			Hooked\note("sent $order");
		});
		add_action('backup', fn () => Hooked\note('backup'));`)
	s.php(`foreach (range(4601, 4720) as $order) { as_enqueue_async_action('send_invoice', [$order, $order === 4711 ? 'Иван' : 'Anna']); }
		wp_schedule_event(time() + 86400, 'daily', 'backup');`)
	s.start()
	s.lacks(inbox.await("of send_invoice failed for good").Text, "Anna", "401")
	s.awaitRows("120", "SELECT COUNT(*) FROM wp_actionscheduler_actions WHERE status = 'failed'")

	c := s.startConsole()
	b := s.browse(c.link)
	b.press("#attention", "120 actions of send_invoice failed")
	b.awaitText("#failures", "a 401 response")
	b.press("#failures", "See the latest")
	b.press("#facts", "Pause")
	b.awaitText("#facts", "Resume")

	// One customer has called.
	b.press("nav", "Jobs")
	b.await("$('#filter [name=payload]')")
	b.eval("$('#filter [name=payload]').focus()")
	b.keys("иван\r")
	b.await("location.search.includes('payload=%') && document.querySelectorAll('#rows tr').length === 1")
	b.awaitText("#rows", `[4711,"Иван"]`)
	b.press("#all", "Retry")
	b.press("#confirm", "Retry 1")
	b.awaitText("#activity", "1 of 1 queued again")
	b.visit(c.root + "job?source=actions&id=" + s.listed("--payload=Иван"))
	b.awaitText("#waiting", "send_invoice has been paused since")
	b.checkIsSound()
	s.open("mended")
	b.press("#facts", "Resume")
	s.awaitNote("sent 4711")

	b.press("nav", "Recurring")
	backup := `[id^="series-0-cron-backup"]`
	b.awaitText(backup, "none known")
	b.checkIsSound()
	b.press(backup, "Run now")
	b.press("#confirm", "Run 1")
	b.awaitText("#activity", "1 of 1 ")
	b.press("nav", "Recurring")
	b.await(fmt.Sprintf("!$(%q).innerText.includes('none known')", backup))

	b.press("nav", "Failures")
	b.press("#failures", "Retry")
	b.press("#confirm", "Retry 119")
	s.contains(inbox.await("All is well now.").Subject, "all is well")
	s.awaitNoteCount(121)
	b.press("nav", "Overview")
	b.awaitText("#all-well", "Nothing needs attention.")
	s.equal("invoices, and mails about their failure", []int{strings.Count(s.read("notes"), "sent "), len(inbox.about("failed for good"))}, []int{120, 1})
	b.press(".sign-out", "Sign out")
	b.await("!$('nav')")
}
