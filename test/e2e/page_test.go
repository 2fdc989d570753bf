//go:build browser

package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
)

const longQueue = "transactional_customer_emails_eu1"

func TestPageIsLiveSelfContainedAndShowsNoPayloads(t *testing.T) {
	q := newQueue(t)
	q.add(job{Handler: hostile + strings.Repeat("w", 200), MaxAttempts: 1}, do{Pad: "confidential"})
	p := q.start("--max-workers=3", "--reporting=200ms", "--queue=default,"+longQueue)
	b := q.browse(p.url())
	b.awaitText("#buried", "<img src=x onerror=alert(1)>")
	b.awaitText("#machines", "1 jobs")
	b.await("$('#size canvas')")

	running := q.add(job{}, do{Gate: "go", Pad: "confidential"})
	q.awaitStart(running, 1)
	q.exec("UPDATE {jobs} SET heartbeat_data = ? WHERE id = ?", `{"rows":"<b>42","done":{"n":[1,2]}}`, running)
	b.awaitText("#running", "go")
	b.awaitRefreshes()
	q.lacks(b.eval("document.documentElement.outerHTML"), "confidential", "b&gt;42")
	b.checkIsSound()
	c := q.startConsole()
	b.visit(c.link)
	b.visit(c.root + "machines")
	b.awaitText("#running", "rows <b>42")
	q.contains(strings.ReplaceAll(b.eval("$('#running').innerText"), " ", ""), `done{"n":[1,2]}`)
	response, err := http.Post(p.url(), "text/plain", nil)
	q.must(err)
	q.must(response.Body.Close())
	q.equal("a POST", response.StatusCode, http.StatusMethodNotAllowed)
}

func TestPageKeepsSelectionFocusAndScrollAndStillSaysThatThePoolIsGone(t *testing.T) {
	q := newQueue(t)
	q.run("flush")
	q.add(job{Handler: "to be copied", MaxAttempts: 1}, do{})
	p := q.start()
	b := q.browse(p.url())
	b.resize(400, 500)
	b.awaitText("#buried", "to be copied")
	b.eval("($('#gone').open = true, $('#gone summary').focus(), getSelection().selectAllChildren($('#buried .main')), $('#buried').scrollIntoView())")

	q.add(job{Handler: "a later one", MaxAttempts: 1}, do{})
	q.add(job{}, do{Gate: "go"})
	b.awaitText("#buried", "a later one")
	b.awaitText("#running", "go")
	q.equal("what the viewer had", b.eval("[String(getSelection()).trim(), document.activeElement.tagName, $('#gone').open, scrollY > 0]"), "to be copied default,SUMMARY,true,true")

	p.Signal(syscall.SIGKILL)
	b.awaitText("#state", "no answer")
	q.equal("the warning is in view", b.eval("!$('#lost').hidden && scrollY > 0 && Math.abs($('#lost').getBoundingClientRect().top) < 1"), true)
	q.contains(b.eval("getSelection()"), "to be copied")
}
