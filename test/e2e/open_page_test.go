package e2e

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// section is the part of the open page that has that id.
func (p *pool) section(id string) string {
	_, rest, _ := strings.Cut(p.get("/"), `<section id="`+id+`"`)
	text, _, _ := strings.Cut(rest, "</section>")
	return text
}

func (p *pool) awaitSection(id, text string) {
	p.q.Helper()
	p.q.await(text+" in #"+id, func() bool { return strings.Contains(p.section(id), text) })
}

func TestOpenPageListsWhatIsBuriedNow(t *testing.T) {
	q := newQueue(t)
	q.add(job{MaxAttempts: 1}, do{Fault: "error", Faults: 1})
	p := q.start()
	p.awaitSection("buried", "Buried: 1<")
	q.must(q.db.Fill(200, "handler, payload, queue, status, failed_at", "'theirs', '{}', 'other', 'buried', NOW()"))
	q.exec("INSERT INTO {jobs} (id, handler, payload, available_at) VALUES (999, 'by-hand', '{}', NOW() + INTERVAL 1 DAY)")
	q.run("bury", "999")
	p.awaitSection("buried", "Buried: 2<")
	q.contains(p.section("buried"), "by-hand")
	q.run("retry", "1")
	q.run("delete", "999")
	p.awaitSection("buried", "Nothing is buried")
}

func TestOpenPageAndMetricsSayWhatTheyDoNotKnow(t *testing.T) {
	q := newQueue(t)
	proxy := q.proxy()
	q.addMany(3, job{}, do{Gate: "go"})
	p := q.start()
	q.await("a backlog", func() bool { return p.metric("backlog_claimable") == 2 })
	p.awaitSection("buried", "Nothing is buried")

	locker, err := q.db.Conn(context.Background())
	q.must(err)
	defer func() { _ = locker.Close() }()
	_, err = locker.ExecContext(context.Background(), q.tables.Replace("LOCK TABLES {jobs} WRITE"))
	q.must(err)
	q.await("the old figures to show their age, or go", func() bool {
		return strings.Contains(p.section("queues"), "as of") || strings.Contains(p.section("queues"), "Unknown")
	})
	q.await("the backlog to leave the metrics", func() bool { return !strings.Contains(p.get("/metrics"), "queuety_backlog_claimable") })
	q.contains(p.get("/"), "The database has not answered, so")
	for _, statement := range []string{"INSERT INTO {jobs} (handler, payload) VALUES ('go', '{}')", "UNLOCK TABLES"} {
		_, err = locker.ExecContext(context.Background(), q.tables.Replace(statement))
		q.must(err)
	}
	q.await("the new backlog", func() bool { return p.metric("backlog_claimable") == 3 })

	proxy.SetDown(true)
	for _, id := range []string{"running", "queues", "machines", "buried"} {
		p.awaitSection(id, "Unknown")
	}
	q.lacks(p.get("/"), "Nothing is", "No pool")
}

func TestOpenPageTellsItsOwnJobsAndPoolFromOthers(t *testing.T) {
	q := newQueue(t)
	q.with("QUEUETY_REPORTING=100ms")
	for range 3 {
		q.run("flush")
	}
	q.add(job{Queue: "other"}, do{Gate: "never"})
	killed := q.start("--queue=other")
	q.awaitStart(0, 1)
	q.must(q.db.Fill(2000, "handler, payload", "'go', ?", do{Sleep: 5e6}.JSON()))
	p := q.start("--workers=2")
	for range 30 {
		p.awaitSection("running", `<tr id="running-`)
		q.lacks(p.section("running"), " · on ")
	}
	both := q.start("--queue=other")
	both.awaitSection("running", fmt.Sprint(":", killed.pid()))
	both.stop()
	killed.Signal(syscall.SIGKILL)
	p.awaitSection("machines", "silent for")
	inView, folded, _ := strings.Cut(p.section("machines"), "<details")
	q.contains(inView, "this pool", "it was killed, is frozen")
	q.equal("machines in view", strings.Count(inView, "<article"), 2)
	q.contains(folded, "4 stopped or long silent")
}
