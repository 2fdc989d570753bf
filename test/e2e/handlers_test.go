package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

func TestExecutableGetsPayloadAndJobButNoSecret(t *testing.T) {
	q := newQueue(t)
	q.shell("show", `cat > input; env > variables; readlink /proc/self/fd/3 /proc/self/fd/4 > descriptors; echo "said $(tr '\0' ' ' < /proc/$PPID/cmdline)"`)
	payload := "{ \"a\" : \"\\u00e9 é\\/\",\r\n\"b\": 1.0 }\n"
	id := q.add(job{Handler: "show", Payload: []byte(payload)}, do{})
	p := q.start("--dsn=" + q.db.DSN(server.Address))
	q.awaitState(id, "completed 1")
	q.equal("input", q.read("input"), payload)
	q.contains(q.read("variables"), "QUEUETY_JOB_ID=1\n", "QUEUETY_JOB_ATTEMPT=1\n", "QUEUETY_JOB_QUEUE=default\n")
	q.lacks(q.read("descriptors"), "socket")
	arguments, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.pid()))
	q.must(err)
	q.lacks(q.read("variables")+string(arguments)+p.get("/")+p.get("/metrics"), testbed.Password)
	p.awaitLog("said ")
}

func TestUnknownHandlersFailTheAttempt(t *testing.T) {
	q := newQueue(t)
	q.write("outside", "#!/bin/sh\ntouch \"$LEDGER_DIR/ran\"")
	q.shell(".hidden", "touch ran")
	for _, name := range []string{"missing", "../outside", ".hidden", "exec; touch ran", q.path("outside")} {
		id := q.add(job{Handler: name, MaxAttempts: 1}, do{})
		q.run("flush")
		q.contains(q.state(id)+q.lastError(id), "buried 1", "unknown handler")
	}
	if _, err := os.Stat(q.path("ran")); err == nil {
		t.Error("a file outside the handlers ran")
	}
}

func TestJobOfAnUnknownHandlerWaitsForAPoolThatHasIt(t *testing.T) {
	q := newQueue(t)
	q.with("QUEUETY_HANDLER_WAIT=")
	id := q.add(job{Handler: "added", MaxAttempts: 1}, do{})
	q.must(q.db.Fill(600, "handler, payload, max_attempts", "'GO', '{}', 1"))
	q.exec("UPDATE {jobs} SET available_at = NOW() - INTERVAL 1 HOUR") // as after a pause
	behind := q.add(job{}, do{})
	old := q.start("--workers=2")
	q.awaitState(behind, "completed 1")
	q.await("the reason", func() bool {
		return strings.Contains(q.run("inspect", fmt.Sprint(id), "--format=json"), "unknown_handler")
	})
	q.equal("the jobs", q.tally()+", "+q.events(id), "pending 0 601; completed 1 1, ")
	q.equal("warnings", strings.Count(old.log(), "the workers have no such handler"), 2)

	q.write("new/added", "#!/bin/sh")
	q.start("--handlers=" + q.path("new"))
	q.awaitState(id, "completed 1")

	q.must(q.db.Fill(100, "queue, handler, payload, max_attempts", "'other', 'nowhere', '{}', 1"))
	q.start("--queue=other", "--handler-wait=2s")
	q.awaitRows("100 1", "SELECT COUNT(*), MIN(failed_at >= available_at + INTERVAL 2 SECOND) FROM {jobs} WHERE status = 'buried'")

	q.try("", "flush")
	q.equal("overdue jobs after a flush", q.query("SELECT COUNT(*) FROM {jobs} WHERE attempts = 0"), "0")
}

func TestErrorTextIsValidAndShortened(t *testing.T) {
	q := newQueue(t)
	texts := [][]byte{bytes.Repeat([]byte("x"), 1<<20), []byte("bad \xff\xfe bytes"), bytes.Repeat([]byte("😀"), 17000)}
	for _, handler := range []string{"go", "exec"} {
		for _, text := range texts {
			id := q.add(job{Handler: handler, MaxAttempts: 1}, do{Fault: "error", Error: text})
			q.run("flush")
			stored := q.query("SELECT error_message FROM {jobs} WHERE id = ? AND status = 'buried'", id)
			if len(stored) < 10 || len(stored) > jobs.MaxErrorText || !utf8.ValidString(stored) {
				t.Errorf("%s stored %d bytes: %.80q", handler, len(stored), stored)
			}
		}
	}
}

func TestLargePayloadRunsAndOneOverTheLimitIsBuried(t *testing.T) {
	q := newQueue(t)
	large := do{Pad: strings.Repeat("x", 16<<20)}
	q.exec("INSERT INTO {jobs} (handler, payload) VALUES ('go', REPEAT('x', ?))", jobs.MaxPayload+1)
	ids := []uint64{q.add(job{}, large), q.add(job{Handler: "exec"}, large)}
	q.run("flush")
	q.contains(q.state(1)+q.lastError(1), "buried 1", "the limit is 33554432")
	for _, id := range ids {
		q.equal("state", q.state(id), "completed 1")
		q.equal("bytes received", q.awaitStart(id, 1).Size, len(large.JSON()))
	}
}

func TestTimeoutEndsTheWholeProcessTree(t *testing.T) {
	q := newQueue(t)
	q.shell("stubborn", `trap '' TERM; setsid bash -c 'echo $$ > escaped; exec sleep 600' & echo $$ > self; sleep 600`)
	stubborn := q.add(job{Handler: "stubborn", MaxAttempts: 1}, do{})
	deaf, polite := q.add(job{MaxAttempts: 1}, do{Gate: "never", Deaf: true}), q.add(job{MaxAttempts: 1}, do{Gate: "never"})
	q.start("--workers=3", "QUEUETY_MAX_EXECUTION_TIME=2")
	for _, id := range []uint64{stubborn, deaf, polite} {
		q.awaitState(id, "buried 1")
		q.equal("error", q.lastError(id), "Timeout the job ran past its timeout of 2s")
	}
	for _, pid := range []int{q.awaitPID("self"), q.awaitPID("escaped"), q.awaitStart(deaf, 1).PID} {
		q.equal("alive", testbed.Alive(pid), false)
	}
}

func TestFloodOfOutputIsBounded(t *testing.T) {
	q := newQueue(t)
	q.shell("flood", `head -c 50000000 /dev/zero | tr '\0' x; head -c 50000000 /dev/zero | tr '\0' y >&2`)
	p := q.start()
	q.awaitState(q.add(job{Handler: "flood"}, do{}), "completed 1")
	p.awaitLog("output past 1 MiB is dropped")
	if size := len(p.log()); size > 3<<20 {
		t.Errorf("the log has %d bytes", size)
	}
	for _, pid := range append(p.children(), p.pid()) {
		if size := testbed.Stat(pid).ResidentMemory(); size > 120<<20 { // with the race detector's share
			t.Errorf("process %d holds %d MB", pid, size>>20)
		}
	}
}

func TestHandlersCannotStallASlotThroughDescriptors(t *testing.T) {
	q := newQueue(t)
	q.shell("leaves", `setsid sleep 600 & exit 0`)
	q.shell("closes", `exec 0<&- 1>&- 2>&-; sleep 0.1`)
	q.add(job{Handler: "leaves"}, do{})
	q.add(job{Handler: "closes"}, do{Pad: strings.Repeat("x", 1<<20)})
	q.contains(q.run("flush"), "2 completed")
	q.awaitNoProcesses()
}

func TestStalledOrClosedLogStallsNothing(t *testing.T) {
	q := newQueue(t)
	q.shell("chatty", `seq 1 5000`)
	reader, writer, err := os.Pipe()
	q.must(err)
	cmd := q.command("--workers=2")
	cmd.Stdout, cmd.Stderr = writer, writer
	p := q.launch(cmd)
	q.must(writer.Close())
	q.addMany(20, job{Handler: "chatty"}, do{})
	q.awaitEmpty()
	q.must(reader.Close())
	q.addMany(2, job{Handler: "chatty"}, do{})
	q.awaitEmpty()
	p.stop()
	q.equal("rows", q.tally(), "completed 1 22")
}

// listener collects webhook bodies.
func (q *queue) listener(events ...string) func() []string {
	var mu sync.Mutex
	var bodies []string
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		bodies = append(bodies, regexp.MustCompile(`"duration_ms":\d+|"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"`).ReplaceAllString(string(body), "…"))
	}))
	q.Cleanup(hook.Close)
	for _, event := range events {
		q.exec("INSERT INTO {webhooks} (event, url) VALUES (?, ?)", event, hook.URL)
	}
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Sorted(slices.Values(bodies))
	}
}

func TestJobsWaitForASlowListenerAndAStopLosesNoWebhook(t *testing.T) {
	const jobCount, mostArrears = 4000, 128
	q := newQueue(t)
	var received, atOnce atomic.Int64
	var isStopping, isCrowded atomic.Bool
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		received.Add(1)
		isCrowded.CompareAndSwap(false, atOnce.Add(1) > 4)
		defer atOnce.Add(-1)
		time.Sleep(map[bool]time.Duration{false: 200 * time.Millisecond, true: 20 * time.Millisecond}[isStopping.Load()])
	}))
	defer slow.Close()
	q.exec("INSERT INTO {webhooks} (event, url) VALUES ('job.completed', ?)", slow.URL)
	q.addMany(jobCount, job{}, do{})
	completed := func() int64 {
		count, err := strconv.ParseInt(q.query("SELECT COUNT(*) FROM {jobs} WHERE status = 'completed'"), 10, 64)
		q.must(err)
		return count
	}
	p := q.start("--workers=4")
	q.await("the listener to be behind", func() bool { return completed()-received.Load() > mostArrears-50 })
	last := q.query("SELECT MAX(id) FROM {jobs}")
	q.await("inspect to say why", func() bool { return strings.Contains(q.run("inspect", last), "waiting for a slow listener") })
	behindAt := received.Load()
	q.await("it to have taken more", func() bool { return received.Load() > behindAt+80 })
	q.equal("the jobs have waited", completed()-received.Load() < 8*mostArrears, true) // Some end before their webhooks are counted.
	isStopping.Store(true)
	p.stop()
	q.equal("webhooks", received.Load(), completed())
	q.equal("more requests at once than workers", isCrowded.Load(), false)
}

func TestWebhooksAreSentOffTheJobsPath(t *testing.T) {
	q := newQueue(t)
	release := make(chan struct{})
	var unanswered atomic.Int64
	hung := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		unanswered.Add(1)
		<-release
	}))
	defer hung.Close()
	defer close(release)
	q.exec("INSERT INTO {webhooks} (event, url) VALUES ('job.completed', ?), ('job.failed', 'not a url')", hung.URL+"/"+testbed.Password)
	received := q.listener("job.completed", "job.failed", "job.buried")
	q.add(job{}, do{})
	q.add(job{Handler: "exec", MaxAttempts: 2}, do{Fault: "error", Error: []byte("no")})
	p := q.start("--max-workers=8")
	q.await("three webhooks", func() bool { return len(received()) == 3 })
	q.equal("bodies", strings.Join(received(), "\n"), `{"data":{"attempt":1,"error_message":"failed as scripted: no","handler":"exec","job_id":2,"queue":"default"},"event":"job.failed","timestamp":…}
{"data":{"error_message":"failed as scripted: no","handler":"exec","job_id":2,"queue":"default"},"event":"job.buried","timestamp":…}
{"data":{…,"handler":"go","job_id":1,"queue":"default"},"event":"job.completed","timestamp":…}`)
	q.addMany(80, job{}, do{})
	q.await("every job, past the listener that hangs", func() bool { return len(received()) == 83 })
	p.awaitLog("deadline exceeded")
	p.Signal(syscall.SIGTERM)
	p.awaitExit(0)
	q.equal("runs", len(q.ledger(script.Ended, 0)), 81)
	q.await("the listener that hangs to have read every webhook", func() bool { return unanswered.Load() == 81 })
}
