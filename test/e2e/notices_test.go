package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// failing has a handler fail for good, with the job's id in its error, until there is a file "mended".
func (q *queue) failing(handler string) job {
	q.shell(handler, `[ -e mended ] && exit; echo "card $QUEUETY_JOB_ID of Ms Private is refused" >&2; exit 1`)
	return job{Handler: handler, MaxAttempts: 1, Payload: []byte(`{"customer":"Ms Private"}`)}
}

func TestAThousandFailuresInThreePoolsAreOneNoticeAcrossARestart(t *testing.T) {
	q := newQueue(t)
	chat := q.withChat()
	marker := q.failing("marker")
	pools := []*pool{q.start(), q.start(), q.start()}
	q.addMany(1000, job{MaxAttempts: 1}, do{Fault: "error", Error: []byte("Ms Private is refused")})
	q.awaitEmpty()
	text := chat.expect("new failed go")
	q.contains(text, "of go failed for good.", "Where: the database "+q.db.Name, "Since: ", "More:  queuety-pool inspect ")
	q.lacks(text, "Private")
	for _, p := range pools {
		p.awaitMetric(`attention{kind="failed"}`, 1)
		p.stop()
	}

	q.start()
	q.start()
	q.add(marker, do{})
	chat.expect("new failed go", "new failed marker")
	q.exec("DELETE FROM {jobs} WHERE handler = 'go'")
	q.lacks(chat.expect("new failed go", "new failed marker", "over failed go"), "All is well")
	q.open("mended")
	q.run("retry-buried")
	chat.expect("new failed go", "new failed marker", "over failed go", "over failed marker")
	q.await("all to be well", func() bool { _, text := chat.told(true); return strings.Contains(text, "All is well now.") })
}

func TestAFloodOfFailuresDoesNotPassAnOlderOneForMended(t *testing.T) {
	q := newQueue(t)
	chat := q.withChat()
	bury := func(jobs int, handler string) {
		q.must(q.db.Fill(jobs, "handler, payload, status, failed_at, error_message", "?, '{}', 'buried', NOW(), 'no stock'", handler))
	}
	bury(1, "older")
	q.exec("UPDATE {jobs} SET failed_at = NOW() - INTERVAL 1 HOUR")
	q.start()
	chat.expect("new failed older")
	bury(10_000, "flood")
	q.add(q.failing("marker"), do{})
	q.await("the flood and the marker", func() bool { list, _ := chat.told(false); return strings.Count(list, "new ") == 3 })
	q.exec("DELETE FROM {jobs} WHERE handler <> 'older'")
	q.await("their end", func() bool { list, _ := chat.told(false); return strings.Count(list, "over ") >= 2 })
	list, _ := chat.told(false)
	q.lacks(list, "over failed older")
}

func TestAReceiverThatIsDownDelaysNoOtherAndGetsItsNoticeOnce(t *testing.T) {
	q := newQueue(t)
	inbox, chat := q.withInbox(), q.newChat()
	q.with("QUEUETY_NOTIFY=mailto:owner@example.test, " + chat.url)
	inbox.IsDown.Store(true)
	q.add(q.failing("invoice"), do{})
	first := q.start()
	chat.expect("new failed invoice")
	q.await("a second try", func() bool { return inbox.Refusals.Load() >= 2 })
	q.awaitState(q.add(job{}, do{}), "completed 1")
	first.stop()
	q.contains(first.log(), "a notice could not be delivered", "451")
	q.lacks(first.log(), "owner@")

	inbox.IsDown.Store(false)
	q.start()
	q.start()
	mail := inbox.await("of invoice failed")
	q.equal("to", mail.To, "[owner@example.test]")
	q.contains(mail.Subject, "[queuety-pool] the database "+q.db.Name+": ")
	q.add(q.failing("marker"), do{})
	inbox.await("of marker failed")
	q.equal("mails about the first", len(inbox.about("of invoice failed")), 1)
}

func TestNamesStayTextInANotice(t *testing.T) {
	q := newQueue(t)
	inbox, chat := q.withInbox(), q.newChat()
	q.add(job{Handler: "go"}, do{})
	q.exec("UPDATE {jobs} SET handler = ?, status = 'buried', failed_at = UTC_TIMESTAMP(), error_message = 'no'", "Иван <!channel>\r\nBcc: spy@example.test\r\n.\r\n\x1b[2J")
	q.start("--notify=owner@example.test," + chat.url)
	mail := inbox.await("Иван")
	q.equal("receivers and Bcc", fmt.Sprint(mail.To, mail.Header["Bcc"]), "[owner@example.test] []")
	q.contains(mail.Text, `of Иван <!channel>\r\nBcc: spy@example.test\r\n.\r\n\x1b[2J failed`)
	q.await("the chat's", func() bool { _, text := chat.told(false); return strings.Contains(text, "Иван &lt;!channel&gt;") })
}

func TestALateJobIsToldOfButNotAPausedOne(t *testing.T) {
	q := newQueue(t)
	chat := q.withChat()
	q.run("pause", "paused")
	q.add(job{Queue: "paused"}, do{})
	id := q.add(job{Queue: "unserved"}, do{})
	q.exec("UPDATE {jobs} SET available_at = available_at - INTERVAL 11 MINUTE")
	p := q.start("--queue=default,paused")
	q.contains(chat.expect("new late"), "The jobs of the queue unserved are late: of 1 due, the oldest has waited for 11m", fmt.Sprint("inspect ", id))
	q.equal("the metric", p.metric(`attention{kind="late"}`), 1)
	q.contains(q.openConsole().page(""), "The jobs of the queue unserved are late")
	q.run("flush", "--queue=unserved")
	q.contains(chat.expect("new late", "over late"), "no longer late")
}

func TestAKilledPoolIsToldOfByAnotherUntilItIsReplaced(t *testing.T) {
	q := newQueue(t)
	chat := q.withChat()
	q.with("QUEUETY_REPORTING=1s")
	killed := q.start()
	other := q.start()
	q.awaitRows("2", "SELECT COUNT(*) FROM {pool_machines} WHERE JSON_EXTRACT(reading, '$.uptime_s') > 2")
	killed.Signal(syscall.SIGKILL)
	q.contains(chat.expect("new silent_pool"), fmt.Sprint(":", killed.pid(), " has stopped reporting"), fmt.Sprint(":", other.pid(), "."))
	q.start()
	chat.expect("new silent_pool", "over silent_pool")
}

func TestADatabaseThatIsAwayForAMinuteIsToldOfOnce(t *testing.T) {
	q := newQueue(t)
	chat, proxy := q.withChat(), q.proxy()
	var pools []*pool
	for machine := range 3 {
		q.write(fmt.Sprint("machine", machine, "/kept"), "")
		pools = append(pools, q.start("TMPDIR="+q.path(fmt.Sprint("machine", machine))))
		pools[machine].awaitIdle(1)
	}
	q.add(q.failing("marker"), do{})
	chat.expect("new failed marker")
	q.awaitRows("0", "SELECT INSTR(book, 'unsent') FROM {pool_receivers}")
	proxy.SetDown(true)
	for _, p := range pools {
		p.awaitMetric(`attention{kind="database"}`, 1)
	}
	q.contains(chat.expect("new failed marker", "new database"), "The database is away", fmt.Sprint(":", pools[0].pid()))
	pools[0].stop()
	q.start("TMPDIR=" + q.path("machine0"))
	proxy.SetDown(false)
	q.contains(chat.expect("new failed marker", "new database", "over database"), "The database is back.")
}

func TestTheHeartbeatIsRequestedOnlyByAPoolThatIsReady(t *testing.T) {
	q := newQueue(t)
	switchURL, proxy := q.newChat(), q.proxy()
	proxy.SetDown(true)
	q.shell("spy", `env > seen`)
	p := q.start("QUEUETY_HEARTBEAT=" + switchURL.url)
	p.awaitLog("waiting to start")
	q.equal("requests", switchURL.requests.Load(), 0)
	proxy.SetDown(false)
	q.await("a request", func() bool { return switchURL.requests.Load() > 0 })
	q.awaitState(q.add(job{Handler: "spy"}, do{}), "completed 1")
	q.lacks(q.read("seen"), switchURL.url)
}

func TestNotifyTestReportsEachReceiver(t *testing.T) {
	q := newQueue(t)
	inbox, chat, down := q.withInbox(), q.newChat(), q.newChat()
	down.isDown.Store(true)
	q.proxy().SetDown(true)
	said, _, code := q.try("", "notify-test", "--notify=owner@example.test,"+down.url, "--notify="+chat.url)
	q.contains(said, "1. mail to @example.test: delivered", ": failed: it answered 503\n3. http://127.0.0.1:")
	q.equal("exit status and mails", []int{code, len(inbox.about("This is a test."))}, []int{1, 1})
	chat.expect("test test")

	said, _, _ = q.try("", "notify-test", "--smtp=smtp://pool:wrong@"+inbox.Address)
	q.contains(said, "failed: ", "535")
	q.refused(2, "needs --notify", "notify-test", "QUEUETY_NOTIFY=")
	q.refused(2, "item 2: want", "--notify=a@example.test,ftp://"+testbed.Password)
}

func TestMailGoesThroughSendmailByDefault(t *testing.T) {
	q := newQueue(t)
	sendmail := q.write("bin/sendmail", "#!/bin/sh\ncat > "+q.path("part")+" && mv "+q.path("part")+" "+q.path("mail"))
	q.add(q.failing("invoice"), do{})
	p := q.start("--notify=mailto:owner@example.test", "PATH="+filepath.Dir(sendmail)+":"+os.Getenv("PATH"))
	p.awaitLog("a notice was delivered")
	mail, err := testbed.ParseMail([]byte(q.read("mail")))
	q.must(err)
	q.contains(mail.Header.Get("To")+mail.Text, "<owner@example.test>", "1 Queuety job of invoice failed for good.")
	arguments, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.pid()))
	q.must(err)
	q.lacks(string(arguments), "owner@")
}
