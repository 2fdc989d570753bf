//go:build browser

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestPagesOfTheConsoleLeadFromAnAlertToAMendedQueue(t *testing.T) {
	q := newQueue(t)
	q.shell("invoice", `[ -e mended ] && exit; echo "calling the tax service"; echo "order $QUEUETY_JOB_ID: the key has expired" >&2; exit 1`)
	q.addMany(12, job{Handler: "invoice", MaxAttempts: 1, Payload: []byte(`{"customer":"kept from the open page"}`)}, do{})
	other := q.add(job{MaxAttempts: 1}, do{Fault: "error"})
	stuck := q.add(job{}, do{Gate: "never"})
	p := q.start("--reporting=500ms")
	p.awaitMetric(`attention{kind="failed"`, 2) // what QueuetyNeedsAttention fires on
	q.awaitStart(stuck, 1)

	c := q.startConsole()
	b := q.browse(c.link)
	q.lacks(b.eval("location.href"), "token")
	b.awaitText("#failing", "invoice")
	b.await("$('#throughput canvas') && $('#wait canvas')")
	b.press("#queues", "Pause")
	b.awaitText("#paused", "queue default")
	b.press("#attention", "12 Queuety jobs of invoice failed")
	group := `[id^="group-queuety-invoice"]`
	b.awaitText(group, "order #: the key has expired")
	q.equal("its count", b.eval(fmt.Sprintf("$(%q).innerText", group+" .count")), 12)
	b.press(group, "See the latest")
	b.awaitText("#error", "calling the tax service")
	b.awaitText("#payload", "kept from the open page")
	b.awaitText("#log", fmt.Sprint(":", p.pid()))

	q.open("mended")
	b.press("nav", "Failures")
	b.press(group, "Retry")
	b.awaitText("#question", "Retry 12 jobs?")
	q.equal("before the answer", q.tally(), "processing 1 1; buried 1 13")
	b.press("#confirm", "Retry 12")
	b.awaitText("#activity", "12 of 12 queued again")

	b.press("nav", "Machines")
	b.press("#running", fmt.Sprint(stuck))
	b.press("#verbs", "Cancel")
	b.press("#confirm", "Cancel 1")
	b.awaitText("#activity", "1 of 1 cancelled")
	b.press("nav", "Queues")
	b.press("#queues", "Resume")
	q.awaitRows("completed 2 12; buried 1 2", "SELECT status, attempts, COUNT(*) FROM {jobs} GROUP BY status, attempts ORDER BY status")

	b.press("nav", "Jobs")
	b.await("$('#filter [name=status]')")
	b.eval("$('#filter [name=status]').focus()")
	b.keys("buried\t\t\t\r")
	b.await("location.search.includes('status=buried') && document.querySelectorAll('#rows tr').length === 2")
	b.press("#all", "Delete")
	b.press("#confirm", "Delete 2")
	b.awaitText("#activity", "2 of 2 deleted")
	b.press("nav", "Overview")
	b.await("$('#queues table') && !$('#attention')")
	q.equal("the other job", q.state(other), "")
	for _, action := range []string{"pause", "retry", "cancel", "resume", "delete"} {
		c.awaitLog(`"action":"` + action + `"`)
	}
}

func TestPagesOfTheConsoleStayLiveWithoutLosingTicksOrTyping(t *testing.T) {
	q := newQueue(t)
	q.addMany(3, job{Delay: time.Hour}, do{})
	c := q.startConsole()
	b := q.browse(c.link)
	b.visit(c.root + "jobs")
	b.await("$('#job-0-queuety-2')")
	b.eval("($('#job-0-queuety-2 input').click(), $('#filter [name=error]').focus())")
	b.keys("half a")
	q.addMany(60, job{Delay: time.Hour}, do{})
	b.await("$('#job-0-queuety-63') && !$('#job-0-queuety-1')")
	b.awaitRefreshes()
	b.keys(" word")
	q.equal("the form", b.eval("[$('#filter [name=error]').value, $('#rows :checked').value]"), "half a word,0.queuety.2")
	b.press(".if-ticked", "Delete")
	b.awaitText("#confirm", "Queuety: 2")

	b.visit(c.root + "jobs")
	c.stop()
	b.awaitText("#alerts", "The console does not answer")
}

func TestPagesOfTheConsoleFitAPhoneInTheDarkAndKeepTextAsText(t *testing.T) {
	q := newQueue(t)
	q.add(job{Handler: hostile + strings.Repeat("w", 200), Queue: longQueue, MaxAttempts: 1}, do{Pad: hostile + strings.Repeat("w", 300)})
	q.add(job{Queue: longQueue, MaxAttempts: 1}, do{Fault: "error", Error: []byte(hostile), Print: hostile})
	q.add(job{Queue: `<img src=x>"'`}, do{})
	q.run("flush", "--queue="+longQueue, "--run=<img src=x>")
	c := q.startConsole()
	b := q.browse(c.link, chromedp.Flag("force-dark-mode", true), chromedp.Flag("blink-settings", "preferredColorScheme=0"))
	q.equal("the page's colour", b.eval("getComputedStyle(document.body).backgroundColor"), "rgb(17, 21, 27)")
	for _, address := range append(consolePages, "job?id=2", "jobs?error=<img+src=x>&shape=<img+src=x>", "jobs?since=<img+src=x>") {
		b.visit(c.root + address)
		b.await("!document.body.innerText.includes('Still reading')")
		b.checkIsSound()
	}
	b.visit(c.root + "job?id=2")
	b.awaitText("#error", "<img src=x onerror=alert(1)>")
}

func TestPagesKeepRowsInPlaceWhileOneHasTheFocus(t *testing.T) {
	q := newQueue(t)
	q.add(q.failing("older"), do{})
	q.run("flush")
	q.exec("UPDATE {jobs} SET failed_at = failed_at - INTERVAL 1 HOUR")
	q.add(q.failing("newer"), do{})
	q.run("flush")
	c := q.startConsole()
	b := q.browse(c.link)
	b.visit(c.root + "failures")
	const order = "[...document.querySelectorAll('#failures .main a')].map((link) => link.innerText).join()"
	b.await(order + " === 'newer,older'")
	b.eval("$('#failures .retry').focus()")
	b.keys(kb.ArrowDown)
	q.contains(b.eval("document.activeElement.href"), "handler=older", "verb=retry")
	q.add(q.failing("older"), do{})
	q.exec("UPDATE {jobs} SET failed_at = failed_at - INTERVAL 1 MINUTE")
	q.run("flush")
	b.await(`$('[id^="group-queuety-older"] .count').innerText === '2'`)
	q.equal("the rows", b.eval(order), "newer,older")
	b.eval("document.activeElement.blur()")
	b.await(order + " === 'older,newer'")
}
