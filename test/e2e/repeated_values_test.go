package e2e

import (
	"strings"
	"testing"
	"time"
)

func TestRepeatedListsAddUp(t *testing.T) {
	q := newQueue(t)
	for _, queue := range []string{"reports", "mail", "other"} {
		q.add(job{Queue: queue}, do{})
	}
	q.contains(q.run("flush", "--queue=mail", "--queue", "reports,Mail"), "2 completed")
	q.equal("the order", q.startOrder(), "[2 1]")
	q.equal("of two queues", q.listed("--queue=mail", "--queue=other"), "3 2")
	q.equal("of two statuses", q.listed("--status=pending", "--status=completed"), "3 2 1")
	q.equal("of a list of statuses", q.listed("--status=Buried, pending"), "3")
	q.refused(2, "a job goes to one queue", "dispatch", "go", "--queue=mail", "--queue=reports")

	for _, handler := range []string{"a", "b", "a,b", "c"} {
		q.exec("INSERT INTO {jobs} (handler, payload, status) VALUES (?, '{}', 'buried')", handler)
	}
	q.refused(2, "--handler is empty", "retry-buried", "--handler=", "--handler=c")
	q.contains(q.run("retry-buried", "--handler=a,b", "--handler=c"), "Queued 2 ")
	q.equal("left", q.listed("--status=buried"), "5 4")

	id := strings.TrimSpace(q.run("dispatch", "go", "--backoff=5", "--backoff=30,60"))
	q.contains(q.query("SELECT payload FROM {jobs} WHERE id = ?", id), "[5,30,60]")
	settings, _, _ := q.try("", "doctor", "--default=timeouts=a=1", "--default=timeouts=b=2")
	q.contains(settings, "a=1,b=2")
}

func TestTwoValuesThatPickOrMakeJobsAreRefused(t *testing.T) {
	q := newQueue(t)
	q.add(job{}, do{})
	before := q.query("CHECKSUM TABLE {jobs}")
	for _, words := range []string{
		"dispatch go --delay=1h --delay=0", "dispatch go --depends-on=1 --depends-on=2", "dispatch go --payload=[1] --payload=[2]",
		"dispatch go --unique=a --unique=b", "retry-buried --error=a --error=b", "retry-buried --since=1h --since=7d",
		"purge --older-than=30 --older-than=0", "cancel 1 --url=a.test --url=b.test", "flush --db-prefix=a_ --db-prefix=wp_",
		"flush --handlers=a --handlers=.", "drain --control=a --control=b", "scale --control=a --workers=2 --workers=3",
	} {
		last := words[strings.LastIndex(words, "--"):strings.LastIndex(words, "=")]
		q.refused(2, last+" is given twice", strings.Fields(words)...)
	}
	_, complaint, code := q.try("", "status", "--dsn=u:first@unix(/none)/a", "--dsn=u:second@unix(/none)/a")
	q.equal("the exit status", code, 2)
	q.lacks(complaint, "first", "second")
	q.equal("the jobs", q.query("CHECKSUM TABLE {jobs}"), before)
	q.run("dispatch", "go", "--delay=5", "--delay", " 5")
}

func TestLaterSettingOverridesAnEarlierOneAndSaysSo(t *testing.T) {
	q := newQueue(t)
	p := q.start("--workers=1", "--workers=2", "--default=lease=20s", "--default=lease=40s", "--batch=2", "--batch=2")
	p.awaitIdle(2)
	q.contains(p.log(), `"flag":"--workers","dropped":"1","used":"2"`, `"flag":"--default=lease","dropped":"20s","used":"40s"`)
	q.lacks(p.log(), "--batch")
	q.contains(q.run("list", "--limit=1", "--limit=5", "--format=csv", "--format=json"), "[]")
}

func TestQueueThatACommandCannotHonourIsRefused(t *testing.T) {
	q := newQueue(t)
	for _, queue := range []string{"mail", "reports"} {
		q.add(job{Queue: queue, Delay: time.Hour}, do{})
	}
	q.refused(1, "job 2 is in no queue that --queue names", "cancel", "1", "2", "--queue=Mail")
	q.equal("jobs", q.query("SELECT status FROM {jobs} ORDER BY id"), "buried; pending")
	q.run("cancel", "2", "QUEUETY_QUEUE=mail") // the variable is the pool's

	q.refused(2, "--queue names another", "pause", "mail", "--queue=reports")
	q.run("pause", "mail", "--queue=Mail")

	control := "--control=" + q.path("control")
	p := q.start(control)
	p.awaitReadiness("200 ready")
	q.refused(2, "takes no --queue", "drain", control, "--queue=mail")
	q.refused(2, "takes no --url", "scale", control, "--workers=2", "--url=example.test/two")
	q.equal("readiness", p.get("/readyz"), "200 ready")
}

func TestPoolNamesAFlagThatItsSourcesLeaveUnused(t *testing.T) {
	q := newQueue(t)
	_, log, _ := q.try("", "flush", "--parallel=send_mail=4")
	q.contains(log, "--parallel is for actions and events")
	_, log, _ = q.try("", "flush", "--sources=cron", "--queue=mail")
	q.contains(log, "--queue is for Queuety's jobs")
}

func TestDispatchDropsNothingOfItsInputInSilence(t *testing.T) {
	q := newQueue(t)
	for _, keys := range []string{`"delay":3600,"delay":0`, `"Queue":"mail","queue":"other"`, `"depends-on":1,"depends_on":2`, `"delay":60,"delay":null`} {
		_, complaint, code := q.try(`{"handler":"go"}`+"\n"+`{"handler":"go",`+keys+"}\n", "dispatch")
		q.equal("the exit status for "+keys, code, 2)
		q.contains(complaint, "line 2", "given twice")
	}
	q.equal("jobs", q.query("SELECT COUNT(*) FROM {jobs}"), 0)
	_, complaint, _ := q.try(`{"handler":"go","delay":5,"delay":5,"payload":{"a":1,"a":2}}`, "dispatch")
	q.equal("the payload", complaint+q.query("SELECT payload FROM {jobs}"), `{"a":1,"a":2}`)

	_, complaint, _ = q.try(`{"to":"a@example.test"}`, "dispatch", "go")
	q.contains(complaint, "standard input is not read")
	_, complaint, _ = q.try("the rest of a loop's input\n", "dispatch", "go", "--payload={}")
	q.equal("the complaint", complaint, "")
}
