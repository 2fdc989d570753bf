package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

var feedbackChild = sync.OnceValues(func() (string, error) {
	program := filepath.Join(string(binaries), "feedback")
	compile := exec.Command("go", "build", "-race", "-o", program, "./testdata/feedback")
	compile.Dir = testbed.Root()
	if output, err := compile.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return program, nil
})

// withFeedback gives the queue's pools the Go handlers of testdata/feedback.
func (q *queue) withFeedback() *queue {
	program, err := feedbackChild()
	q.must(err)
	q.with("QUEUETY_CHILD=" + program)
	return q
}

// saying adds an executable in which `say` writes a line to the pool.
func (q *queue) saying(name, body string) {
	q.shell(name, `say() { echo "$1" >&"$QUEUETY_FD"; }`+"\n"+body)
}

func (q *queue) awaitNote(what string, id uint64) string {
	q.Helper()
	name := fmt.Sprint(what, id)
	q.await(name, func() bool { return q.read(name) != "" })
	return q.read(name)
}

// stage is that key of a job's stored progress.
const stage = "SELECT JSON_UNQUOTE(JSON_EXTRACT(heartbeat_data, '$.stage')) FROM {jobs} WHERE id = ?"

func TestPermanentFailureIsBuriedAtOnce(t *testing.T) {
	q := newQueue(t).withFeedback()
	received := q.listener("job.failed", "job.buried")
	q.saying("exits0", `say '{"permanent": "no such user"}'; echo details >&2`)
	q.saying("exits3", `say '{"permanent": true}'; say '{"snooze": 1}'; echo 'from stderr' >&2; exit 3`)
	q.saying("killed", `say '{"permanent": "never mind"}'; kill -9 $$`)
	want := map[uint64]string{
		q.add(job{Handler: "permanent"}, do{}):                              "buried 1 HandlerError charge: the card was declined",
		q.add(job{Handler: "snooze", Payload: []byte(`"for a bit"`)}, do{}): "buried 1 HandlerError decode the payload: json: cannot unmarshal string",
		q.add(job{Handler: "exits0"}, do{}):                                 "buried 1 HandlerError no such user",
		q.add(job{Handler: "exits3"}, do{}):                                 "buried 1 HandlerError from stderr",
		q.add(job{Handler: "killed", MaxAttempts: 2}, do{}):                 "buried 2 HandlerError killed by SIGKILL",
	}
	q.run("flush")
	for id, ending := range want {
		q.contains(q.state(id)+" "+q.lastError(id), ending)
	}
	bodies := strings.Join(received(), "\n")
	q.equal("burials and failures announced", []int{strings.Count(bodies, "job.buried"), strings.Count(bodies, "job.failed")}, "[5 1]")
	q.contains(q.run("inspect", "3"), "details")
}

func TestSnoozeSpendsNoAttemptAndFiresNoWebhook(t *testing.T) {
	q := newQueue(t).withFeedback()
	received := q.listener("job.completed", "job.failed", "job.buried")
	q.saying("dozes", `[ -e awake ] && exit; say '{"snooze": 0}'; exit 1`)
	ids := []uint64{q.add(job{Handler: "snooze", MaxAttempts: 1}, do{}), q.add(job{Handler: "dozes", MaxAttempts: 1}, do{})}
	p := q.start()
	// More often than an attempt may be refunded.
	for _, id := range ids {
		q.awaitRows("1", "SELECT COUNT(*) > 6 FROM {logs} WHERE job_id = ? AND event = 'debug'", id)
	}
	q.open("awake")
	q.awaitEmpty()
	p.awaitMetric(`jobs_total{outcome="snoozed"`, 14)
	p.stop()
	q.equal("rows", q.tally(), "completed 1 2")
	q.equal("events", q.query("SELECT DISTINCT CONCAT(event, attempt) FROM {logs} ORDER BY 1"), "completed1; debug1; started1")
	bodies := received()
	q.equal("webhooks", []int{len(bodies), strings.Count(strings.Join(bodies, ""), "job.completed")}, "[2 2]")
}

func TestSnoozeNeverEndsEarlyAndShows(t *testing.T) {
	q := newQueue(t).withFeedback()
	q.saying("dozes", `say '{"snooze": 5}'; say ' {"Snooze": "1 H"}'`)
	ids := []uint64{q.add(job{Handler: "snooze", Payload: []byte(`{"seconds": 3599.5}`)}, do{}), q.add(job{Handler: "dozes"}, do{})}
	q.contains(q.run("flush"), "0 completed, 0 to be retried, 0 buried, 2 snoozed.", "2 delayed")
	for _, id := range ids {
		q.equal("the job, and whether its wait is whole", q.query(`SELECT status, attempts, TIMESTAMPDIFF(SECOND, l.created_at, j.available_at) BETWEEN 3601 AND 3690
			FROM {jobs} j JOIN {logs} l ON l.job_id = j.id AND l.event = 'started' WHERE j.id = ?`, id), "pending 0 1")
		q.contains(q.run("inspect", fmt.Sprint(id)), "snoozed for 1h0m0s")
	}
}

func TestProgressRidesOnTheRenewal(t *testing.T) {
	q := newQueue(t).withFeedback()
	q.exec("CREATE TABLE writes (id BIGINT)")
	q.exec("CREATE TRIGGER counts AFTER UPDATE ON {jobs} FOR EACH ROW INSERT INTO writes VALUES (NEW.id)")
	q.saying("reports", `until [ -e go ]; do say '{"progress": {"stage": "<b>running"}}'; sleep 0.001; done; say '{"progress": {"stage": "done"}}'`)
	ids := []uint64{q.add(job{Handler: "progress"}, do{}), q.add(job{Handler: "reports"}, do{})}
	began := time.Now()
	p := q.start("--workers=2")
	for _, id := range ids {
		q.awaitRows("<b>running", stage, id)
	}
	c := q.openConsole()
	q.await("both in the console", func() bool { return strings.Count(c.page("machines"), "&lt;b&gt;running") == 2 })
	q.open("go")
	q.awaitEmpty()
	for _, id := range ids {
		q.equal("the last report that fits", q.query(stage, id), "done")
		// One for each renewal, one for the claim, and two in the commit of the result.
		q.equal("whether the row's writes are few", q.query("SELECT COUNT(*) <= ? FROM writes WHERE id = ?", int(time.Since(began).Seconds())+3, id), 1)
	}
	p.awaitLog("the progress has 2002 bytes of JSON; the limit is 1024")
}

func TestProgressThatTheDatabaseRefusesCostsNothing(t *testing.T) {
	q := newQueue(t)
	q.exec("ALTER TABLE {jobs} ADD CHECK (heartbeat_data IS NULL)")
	q.saying("reports", `say '{"progress": 1}'; until [ -e go ]; do sleep 0.01; done; say '{"progress": 2}'`)
	id := q.add(job{Handler: "reports"}, do{})
	q.start().awaitLog("the database refused a report of progress")
	q.open("go")
	q.awaitState(id, "completed 1")
}

// handlerLines returns what handlers have logged, by message, with each value as it was written.
func (q *queue) handlerLines(log string) map[string]map[string]json.RawMessage {
	lines := map[string]map[string]json.RawMessage{}
	for line := range strings.Lines(log) {
		var fields map[string]json.RawMessage
		q.must(json.Unmarshal([]byte(line), &fields))
		if string(fields["stream"]) == `"log"` {
			lines[string(fields["msg"])] = fields
		}
	}
	return lines
}

func TestHandlersLogWithLevelsFieldsAndTheirJob(t *testing.T) {
	q := newQueue(t).withFeedback()
	q.saying("logs", `say '{"log": "from a script", "level": "WARNING", "fields": {"id": 9007199254740993, "tags": ["a"]}}'`)
	q.add(job{Handler: "log"}, do{})
	q.add(job{Handler: "logs"}, do{})
	summary, log, _ := q.try("", "flush")
	q.contains(summary, "2 completed")
	lines := q.handlerLines(log)
	show := func(message string, keys ...string) (shown string) {
		for _, key := range keys {
			shown += string(lines[message][key]) + " "
		}
		return shown
	}
	q.equal("lines", len(lines), 3)
	q.equal("from Go", show(`"slow"`, "level", "job", "handler", "order", "bank.share", "bank.after", "bank.error"), `"warn" 1 "log" 18446744073709551615 0.25 "1s" "no route" `)
	q.equal("odd values", show(`"odd\n\u001b[2J"`, "level", "job", "field.job", "nan"), `"error" 1 "mine" "NaN" `)
	q.equal("from a script", show(`"from a script"`, "level", "job", "id", "tags"), `"warn" 2 9007199254740993 ["a"] `)

	q.run("retry", "1")
	_, log, _ = q.try("", "flush", "--log-level=debug", "--log-format=text")
	q.contains(log, "DEBUG a detail", `ERROR odd\n\x1b[2J`)
	q.lacks(log, "\x1b")
}

func TestContextHasTheDeadlineAndSaysWhyItEnded(t *testing.T) {
	q := newQueue(t).withFeedback()
	late, cancelled := q.add(job{Handler: "wait", MaxAttempts: 1, Timeout: 2 * time.Second}, do{}), q.add(job{Handler: "wait", Timeout: time.Hour}, do{})
	lost, stopped := q.add(job{Handler: "wait", MaxAttempts: 1}, do{}), q.add(job{Handler: "wait"}, do{})
	p := q.start("--workers=4", "QUEUETY_MAX_EXECUTION_TIME=0", "--drain-timeout=1ms")
	q.equal("at the timeout", q.awaitNote("cause", late), "[timeout] context deadline exceeded")
	q.awaitState(late, "buried 1")
	q.equal("the error", q.lastError(late), "Timeout the job ran past its timeout of 2s")

	left, err := strconv.ParseFloat(q.awaitNote("deadline", cancelled), 64)
	q.must(err)
	q.equal("whether the deadline is in an hour", 3500 < left && left <= 3600, true)
	q.run("cancel", fmt.Sprint(cancelled))
	q.equal("at a cancel", q.awaitNote("cause", cancelled), "[cancelled] context canceled")

	q.equal("the deadline of a job without one", q.awaitNote("deadline", lost), "none")
	q.exec("DELETE FROM {pool_claims} WHERE job_id = ?", lost)
	q.equal("with its claim gone", q.awaitNote("cause", lost), "[lost] context canceled")

	q.awaitNote("deadline", stopped)
	p.stop()
	q.equal("at a drain's timeout", q.awaitNote("cause", stopped)+" "+q.events(stopped), "[stopping] context canceled started")
}

func TestContextSaysThatTheLeaseHasLapsed(t *testing.T) {
	q := newQueue(t).withFeedback()
	proxy := q.proxy()
	id := q.add(job{Handler: "wait"}, do{})
	q.start("--lease=4s")
	q.awaitNote("deadline", id)
	proxy.SetDown(true)
	q.equal("the cause", q.awaitNote("cause", id), "[lapsed] context canceled")
}

func TestContextSaysThatMemoryHasRunOut(t *testing.T) {
	q := newQueue(t).withFeedback()
	q.start("--memory-limit=350MB")
	// It has only a moment to say so, which a busy machine may not give it each time.
	q.await("a handler to see the cause", func() bool {
		id := q.add(job{Handler: "wait", MaxAttempts: 1, Payload: []byte(`{"HoldMB": 400}`)}, do{})
		q.awaitState(id, "buried 1")
		q.contains(q.lastError(id), "OutOfMemory")
		return q.read(fmt.Sprint("cause", id)) == "[memory] context canceled"
	})
}

func TestHandlerGetsItsPayloadWithoutTheJobsPolicy(t *testing.T) {
	q := newQueue(t).withFeedback()
	q.shell("shows", `cat > payload$QUEUETY_JOB_ID; echo "$QUEUETY_JOB_MAX_ATTEMPTS $(( (QUEUETY_JOB_DEADLINE - $(date +%s) + 90) / 100 ))" >&2; exit 1`)
	const payload = " { \"a\" : 1.0,\r\n\"__queuety_runtime\": {\"max_attempts\": 7, \"timeout_seconds\": 1} }\n"
	for _, handler := range []string{"echo", "shows"} {
		q.run("dispatch", handler, "--payload="+payload, "--timeout=1000", "--backoff= 0, 2H ,")
	}
	q.run("flush")
	q.equal("the payloads", q.read("payload1")+q.read("payload2"), payload+payload)
	q.equal("attempts and time, as the executable saw them", q.lastError(2), "HandlerError 7 10")
	q.equal("the second wait", q.query("SELECT attempts, ROUND(TIMESTAMPDIFF(SECOND, NOW(), available_at) / 3600) FROM {jobs} WHERE id = 2"), "2 2")
}

func TestFaultyLinesAndFloodsChangeAndStallNothing(t *testing.T) {
	q := newQueue(t).withFeedback()
	q.saying("broken", `say '{"progress": {"stage": "kept"}}'; say '{"snooze": 60'; say '{"progress": 1, "snoze": 60}'
		say "{\"permanent\": \"$(head -c 70000 /dev/zero | tr '\0' x)\"}"`)
	q.saying("floods", `head -c 50000000 /dev/zero >&3; say; yes '{"log": "again"}' | head -n 20000 >&3; yes junk | head -n 20000 >&3; say '{"progress": {"stage": "heard"}}'`)
	q.saying("closes", `exec 3>&-`)
	q.saying("leaves", `setsid bash -c 'echo $$ > escaped; exec yes "{}"' >&3 & until [ -s escaped ]; do sleep 0.01; done`)
	q.saying("endless", `yes '{"progress": 1}' >&3`)
	for _, handler := range []string{"broken", "floods", "closes", "leaves", "chatter"} {
		q.add(job{Handler: handler}, do{})
	}
	endless := q.add(job{Handler: "endless", MaxAttempts: 1, Timeout: 2 * time.Second}, do{})
	p := q.start()
	q.awaitEmpty()
	q.equal("rows", q.tally(), "completed 1 5; buried 1 1")
	q.contains(q.lastError(endless), "Timeout")
	q.equal("progress", q.query(stage, 1)+" "+q.query(stage, 2), "kept heard")
	p.stop()
	log := p.log()
	q.contains(log, `"line":2,"error":"it is not JSON`, `\"snoze\": unknown key`, `"line":4,"error":"it is longer than 65536 bytes"`)
	q.equal("warnings", []int{strings.Count(log, "QUEUETY_FD is ignored"), strings.Count(log, "further faults"), strings.Count(log, "past 1 MiB is dropped")}, "[13 1 2]")
	q.equal("whether the log is small", len(log) < 4<<20, true)
}

func TestPythonExampleSnoozesReportsAndFailsForGood(t *testing.T) {
	q := newQueue(t)
	q.with("QUEUETY_HANDLERS=" + filepath.Join(testbed.Root(), "examples/handlers"))
	words := []string{"dispatch", "checksum", `--payload={"path":"` + q.path("upload") + `"}`, "--unique=upload", "--timeout=5m", "--backoff=10,1m"}
	q.equal("ids", q.run(words...)+q.run(words...), "1\n1\n")
	bad := q.add(job{Handler: "checksum"}, do{})
	p := q.start()
	p.awaitLog("the file has yet to arrive")
	content := strings.Repeat("x", 3<<20)
	q.must(os.Rename(q.write("partial", content), q.path("upload")))
	q.awaitEmpty()
	p.awaitLog(fmt.Sprintf(`"sha256":"%x"`, sha256.Sum256([]byte(content))))
	q.equal("the job", q.query("SELECT status, attempts, JSON_EXTRACT(heartbeat_data, '$.bytes') FROM {jobs} WHERE id = 1"), "completed 1 3145728")
	q.contains(q.state(bad)+q.lastError(bad), "buried 1", "the payload must be")
}
