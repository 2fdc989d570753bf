//go:build browser

package e2e

import "testing"

func TestPagesOfTheConsoleKeepATickToTheJobAsItWasTicked(t *testing.T) {
	q := newQueue(t)
	q.addMany(2, job{MaxAttempts: 1}, do{Fault: "error", Faults: 1})
	q.run("flush")
	c := q.startConsole()
	b := q.browse(c.link)
	b.visit(c.root + "jobs")
	b.await("$('#job-0-queuety-2')")
	b.eval("($('#job-0-queuety-1 input').click(), $('#job-0-queuety-2 input').click())")
	q.run("retry", "1")
	q.run("flush")
	b.awaitText("#job-0-queuety-1", "completed")
	b.press(".if-ticked", "Retry")
	b.awaitText("#confirm", "Retry")
	q.contains(b.eval("$('#confirm').innerText"), "Retry 1 job?", "buried", "job 1 has become completed")
	b.checkIsSound()
	b.press("#confirm", "Retry 1")
	b.awaitText("#activity", "1 of 1 queued again")
	q.equal("jobs", q.tally(), "pending 1 1; completed 2 1")
}
