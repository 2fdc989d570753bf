package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// awaitReason waits until inspect gives the reason, and returns its text and the jobs that it names.
func (q *queue) awaitReason(id any, want string, words ...string) string {
	q.Helper()
	var job struct{ Waiting report.Waiting }
	testbed.Eventually(patience, func() bool {
		job.Waiting = report.Waiting{}
		q.runJSON(&job, append(words, "inspect", fmt.Sprint(id))...)
		return string(job.Waiting.Reason) == want
	})
	q.equal("the reason with the text "+job.Waiting.Text, job.Waiting.Reason, want)
	return fmt.Sprint(job.Waiting.Text, " ", job.Waiting.HeldBy)
}

func TestInspectSaysWhatTheDatabaseShowsOfAWait(t *testing.T) {
	q := newQueue(t)
	delayed := q.add(job{Delay: time.Hour}, do{})
	q.contains(q.awaitReason(delayed, "delayed"), "not due until")
	dependent := q.add(job{DependsOn: delayed}, do{})
	q.contains(q.awaitReason(dependent, "dependency"), "which is pending. [1]")
	q.contains(q.run("inspect", fmt.Sprint(dependent)), "Job 2 has not started", "It waits for job 1.")
	due := q.add(job{Queue: "mail"}, do{})
	q.contains(q.awaitReason(due, "no_pool"), "serves its queue mail")
	q.run("pause", "mail")
	q.contains(q.awaitReason(due, "paused"), "queue mail is paused")
	q.contains(q.openConsole().page("job?id=2"), "Why it has not started", `id=1&amp;source=queuety">job 1</a>`)
}

func TestAPauseIsShownBeforeAnyJobIsThere(t *testing.T) {
	q := newQueue(t)
	c := q.openConsole()
	q.contains(c.ask(http.MethodPost, "pause", url.Values{"handler": {" Send_* "}, "action": {"pause"}}), "200 ")
	c.awaitPage("queues", "Resume the Queuety jobs of send_*")
	q.contains(q.run("status"), "send_*")
}

func TestInspectGivesThePoolsOwnReasonForAWait(t *testing.T) {
	q := newQueue(t)
	q.with("QUEUETY_REPORTING=100ms")
	inGroup := job{Group: "tax", GroupLimit: 1}
	holder := q.add(inGroup, do{Gate: "never"})
	p := q.start("--workers=2", "QUEUETY_RESOURCE_QUEUE_COST_BUDGETS=default=5")
	q.awaitStart(holder, 1)
	q.contains(q.awaitReason(q.add(inGroup, do{}), "concurrency_group"), "group tax is full: the limit is 1 at once. [1]")
	q.contains(q.awaitReason(q.add(job{Cost: new(5)}, do{}), "queue_budget"), "which is 5", "[1]")
	q.contains(q.awaitReason(q.add(job{Cost: new(6)}, do{}), "over_budget"), "whole budget")
	q.run("delete", "3,4")
	q.awaitStart(q.add(job{Priority: 3}, do{Gate: "never"}), 1)
	last := q.add(job{Priority: 3}, do{})
	q.contains(q.awaitReason(last, "workers_busy"), "(2)")
	p.Signal(syscall.SIGTERM)
	q.contains(q.awaitReason(last, "no_pool"), "is draining")
}

func TestTheJobOfAKilledPoolIsMarkedAsHeldByIt(t *testing.T) {
	q := newQueue(t)
	id := q.add(job{}, do{Gate: "never"})
	p := q.start("--reporting=100ms")
	q.awaitStart(id, 1)
	c := q.openConsole()
	c.awaitPage("job?id=1", fmt.Sprint(":", p.pid(), ", for "))
	testbed.KillMarked(q.mark())
	c = q.openConsole()
	for _, address := range []string{"job?id=1", "machines"} {
		c.awaitPage(address, "held by a silent pool")
	}
	q.contains(q.awaitReason(q.add(job{}, do{}), "no_pool"), "has been silent for")
}

func TestAPayloadIsFoundHoweverItIsEscaped(t *testing.T) {
	q := newQueue(t)
	for _, payload := range []string{
		`{"order":4711,"to":"\u0418\u0432\u0430\u043d"}`, `{"to":"ИВАН","url":"a/b"}`, `["{\"url\":\"a\\\/b\",\"to\":\"\\u0438\\u0432\\u0430\\u043d\"}"]`,
		`["\u4711 100% \ud83d\ude00 it's (a_b)"]`, `["` + strings.Repeat("long ", 100_000) + `é"]`,
	} {
		q.add(job{Payload: []byte(payload)}, do{})
	}
	for text, want := range map[string]string{
		"4711": "1", " иван ": "3 2 1", "A/B": "3 2", `"url":"a`: "3 2", "😀": "4", "0% ": "4", "it's (a_b)": "4", "a.b": "", "long É": "5", "%_": "",
		"043": "", "u04": "", "711": "1", "100%": "4",
	} {
		q.equal("the jobs with "+text, q.listed("--payload="+text), want)
	}
	q.contains(q.run("list", "--payload=4711")+"\n"+q.run("inspect", "3"), `{"order":4711,"to":"Иван"}`, "иван")
	q.refused(2, "at most 200 characters", "list", "--payload="+strings.Repeat("a", 201))
	q.run("bury", "1,2")
	q.run("retry-buried", "--payload=4711")
	q.equal("buried", q.listed("--status=buried"), "2")
}

func TestFailuresAreGroupedByTheirRealCause(t *testing.T) {
	q := newQueue(t)
	const page = "<!DOCTYPE html>\n<html><head><style>p{}</style><title>%s</title></head></html>"
	for _, text := range []string{
		"got a 401 response", "got a 503 response", fmt.Sprintf(page, "Forbidden"), fmt.Sprintf(page, "Maintenance"), "no stock\t\nin line 3", "no stock",
	} {
		q.add(job{MaxAttempts: 1}, do{Fault: "error", Error: []byte(text)})
	}
	q.run("flush")
	c := q.openConsole()
	q.equal("groups", strings.Count(c.page("failures"), `<tr id="group-`), 5)
	c.confirm("verb=retry&all=1&shape=failed+as+scripted:+no+stock", "Retry 2 jobs?")
	today := time.Now().UTC().Format(time.DateOnly)
	q.equal("jobs until today, of a handler that has G", len(c.everyJob("jobs?named=G&until="+today)), 6)
}
