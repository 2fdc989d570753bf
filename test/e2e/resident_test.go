package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// newResidentQueue has the resident handler "py", which is testdata/resident.py.
func newResidentQueue(t *testing.T) *queue {
	q := newQueue(t)
	q.must(os.Symlink(filepath.Join(testbed.Root(), "testdata/resident.py"), q.path("handlers/py")))
	q.with("QUEUETY_RESIDENT=py")
	return q
}

const sayDone = "say(done=True)"

// python adds a job of one attempt, which runs the code.
func (q *queue) python(code string) uint64 { return q.pythonAs(job{MaxAttempts: 1}, code) }

func (q *queue) pythonAs(j job, code string) uint64 {
	q.Helper()
	j.Handler = "py"
	j.Payload, _ = json.Marshal(map[string]string{"run": code})
	return q.add(j, do{})
}

// processOf waits until the job has started.
func (q *queue) processOf(id uint64) int {
	q.Helper()
	return q.awaitPID(fmt.Sprint("job", id))
}

func TestResidentHandlerTakesOneJobAfterAnotherAndItsOutputIsUnderEach(t *testing.T) {
	q := newResidentQueue(t)
	q.write("exit-py", `time.sleep(0.1); note("flushed", 1); print("leaving")`)
	seen := q.pythonAs(job{Timeout: time.Hour, Queue: "mail", MaxAttempts: 4}, "note('seen', [job['attempt'], job['max_attempts'], job['queue'], job['deadline'] > time.time() + 3000, "+
		"list(job['payload']), 'QUEUETY_DSN' in os.environ]); say(progress=5); say(log='said', level='warn'); # \u2028\r\n"+sayDone)
	large := q.python("#" + strings.Repeat("é", 1<<20) + "\n" + sayDone)
	failing, buried := q.python("print('so far'); say(error='no stock')"), q.pythonAs(job{}, "say(permanent='no such order')")
	snoozed := q.python("say(snooze='1h')")
	q.exec("INSERT INTO {jobs} (handler, payload) VALUES ('py', 'not json')")
	for range 100 {
		q.python(`print(job["id"]); print(job["id"], file=sys.stderr); say(id=job["id"], done=True); print(job["id"], end="")`)
	}
	p := q.start("--queue=mail,default", "--batch=8")
	q.awaitRows("pending 0 1; completed 1 102; buried 1 3", "SELECT status, attempts, COUNT(*) FROM {jobs} GROUP BY 1, 2 ORDER BY 1")
	p.stop()

	q.equal("what it saw", q.read("seen"), "[1, 4, 'mail', True, ['run'], False]\n")
	q.equal("the progress", q.query("SELECT heartbeat_data FROM {jobs} WHERE id = ?", seen), "5")
	q.equal("the ends", []string{q.state(large), q.lastError(failing), q.lastError(buried), q.state(snoozed)},
		[]string{"completed 1", "HandlerError no stock", "HandlerError no such order", "pending 0"})
	q.contains(q.run("inspect", fmt.Sprint(failing)), "so far")
	q.contains(q.lastError(snoozed+1), "the payload is not JSON")
	q.equal("processes, and their clean exits", strings.Count(q.read("starts"), "\n"), strings.Count(q.read("flushed"), "\n"))
	q.equal("starts", len(strings.Fields(q.read("starts"))), 1)
	q.contains(p.log(), `"msg":"said"`, `"handler":"py","stream":"stdout","text":"leaving","pid"`)
	printed := 0
	for line := range strings.Lines(p.log()) {
		var entry struct {
			Text string
			Job  uint64
		}
		q.must(json.Unmarshal([]byte(line), &entry))
		if id, err := strconv.ParseUint(entry.Text, 10, 64); err == nil {
			printed++
			q.equal("the job of a line", entry.Job, id)
		}
	}
	q.equal("lines", printed, 300)
}

func TestResidentHandlerThatMisbehavesCostsOnlyThatAttempt(t *testing.T) {
	q := newResidentQueue(t)
	type fault struct{ code, want string }
	faults := []fault{
		{"sys.exit('gave up')", "buried 1 HandlerError gave up"},
		{"os._exit(0)", "buried 1 HandlerError the handler has exited without an answer: exit status 0"},
		{"os.kill(os.getpid(), 9)", "killed by SIGKILL"},
		{"print('all good', file=pool)", `buried 1 HandlerError the handler wrote "all good" to QUEUETY_FD`},
		{"say(id=987, done=True)", "the handler has answered for job 987"},
		{"say(error='first'); " + sayDone, "buried 1 HandlerError first"},
		{sayDone + "; time.sleep(0.1); " + sayDone, "completed 1"},
		{sayDone + "; sys.exit()", "completed 1"},
		{sayDone + "; next(sys.stdin); sys.exit()", "completed 1"}, // as Node reads ahead while it leaves
		{"say(id=987, progress=1); " + sayDone, "completed 1"},
		{"note('detached', subprocess.Popen(['sleep', '600'], start_new_session=True).pid); " + sayDone + "; os._exit(0)", "completed 1"},
		{sayDone + "; time.sleep(0.1); os.kill(os.getpid(), 9)", "completed 1"},
		// This one reads the next job before it answers again.
		{sayDone + `; first, job = job, json.loads(next(sys.stdin)); say(id=first["id"], done=True); exec(job["payload"]["run"])`, "completed 1"},
	}
	var ids []uint64
	for _, f := range faults {
		ids = append(ids, q.python(f.code))
		q.python("say(error='its own')")
	}
	hanging := q.pythonAs(job{MaxAttempts: 1, Timeout: time.Second}, "note('helper', subprocess.Popen(['sleep', '600'], start_new_session=True).pid); wait_for('never')")
	q.python(sayDone + "; time.sleep(1.2)")
	last := q.pythonAs(job{MaxAttempts: 1, Timeout: time.Second}, sayDone)
	p := q.start()
	q.awaitState(last, "completed 1")
	for i, f := range faults {
		q.contains(q.state(ids[i])+" "+q.lastError(ids[i]), f.want)
		q.equal("the job after "+f.code, q.state(ids[i]+1)+" "+q.lastError(ids[i]+1), "buried 1 HandlerError its own")
	}
	q.equal("the one that hung", q.lastError(hanging), "Timeout the job ran past its timeout of 1s")
	q.equal("its processes live", []bool{testbed.Alive(q.processOf(hanging)), testbed.Alive(q.awaitPID("helper"))}, []bool{false, false})
	q.equal("workers that exited", p.metric("worker_exits_total"), 0)
	q.equal("what a dead one had detached lives", testbed.Alive(q.awaitPID("detached")), false)
	q.contains(p.log(), "answered twice", "its id is not that of the running job")
	q.contains(q.run("inspect", fmt.Sprint(hanging)), "must be flushed")

	q.kill(q.processOf(last), syscall.SIGKILL)
	q.await("the idle process to die", func() bool { return !testbed.Alive(q.processOf(last)) })
	q.awaitState(q.python(sayDone), "completed 1")
}

func TestResidentHandlerThatDoesNotStartCostsNoAttempt(t *testing.T) {
	q := newResidentQueue(t)
	q.refused(2, `no file "yp"; did you mean py?`, "--resident=yp")
	q.write("start-py", "import no_such_module")
	id, other := q.pythonAs(job{MaxAttempts: 1, Timeout: time.Second}, sayDone), q.add(job{}, do{})
	_, complaint, status := q.try("", "flush")
	q.contains(fmt.Sprint(status, complaint), "1{", "No module named")
	findings, _, status := q.try("", "doctor")
	q.contains(fmt.Sprint(status, findings), "py does not start", "No module named")
	p := q.start("--workers=2", "--resident= PY ,")
	q.awaitState(other, "completed 1")
	p.awaitReadiness("503 a resident handler has not started; see the log")
	p.awaitLog("No module named")
	q.await("the reason", func() bool {
		return strings.Contains(q.run("inspect", fmt.Sprint(id), "--format=json"), "handler_down")
	})
	q.equal("the job", q.state(id)+q.events(id), "pending 0")

	// It starts in one worker only, and takes longer than the job may.
	q.write("start-py", "os.mkdir('only-one'); time.sleep(1.5)")
	q.awaitState(id, "completed 1")
	p.awaitReadiness("200 ready")
	for range 50 {
		q.python(sayDone)
	}
	q.awaitEmpty()
	q.equal("the jobs", q.tally(), "completed 1 52")
}

func TestResidentHandlerInAShellRunsNothingAfterItsTimeout(t *testing.T) {
	q := newQueue(t)
	q.write("handlers/sh", "#!/bin/bash\non='touch \"$LEDGER_DIR/went-on\"'\nwhile read -r job; do timeout 600 sh -c \"sleep 600; $on\"; eval \"$on\"; done")
	q.write("handlers/crlf", "#!/bin/sh\r\n")
	for range 3 {
		q.add(job{Handler: "sh", MaxAttempts: 1, Timeout: time.Second}, do{})
	}
	p := q.start("--resident=sh,crlf", "--workers=3")
	q.awaitRows("3", "SELECT COUNT(*) FROM {jobs} WHERE status = 'buried'")
	_, err := os.Stat(q.path("went-on"))
	q.equal("it has stopped there", os.IsNotExist(err), true)
	p.awaitLog("its lines end in CRLF")
}

func TestResidentHandlerThatIsNotNamedSoFailsItsJob(t *testing.T) {
	q := newQueue(t)
	q.write("handlers/forgotten", "#!/bin/sh\necho '{\"error\":\"no payload\"}' >&\"$QUEUETY_FD\"")
	id := q.add(job{Handler: "forgotten", MaxAttempts: 1}, do{})
	q.try("", "flush")
	q.contains(q.state(id)+q.lastError(id), "buried 1", "name it in --resident")
}

func TestLargeResidentHandlersGetOnlyTheWorkersThatFit(t *testing.T) {
	q := newResidentQueue(t)
	q.write("start-py", "wait_for('go'); kept.append(b'x' * (200 << 20))")
	p := q.start("--workers=4", "--memory-limit=700")
	p.awaitReadiness("503 a resident handler has not started; see the log")
	q.open("go")
	q.contains(q.run("doctor"), "py starts, and takes 2")
	p.awaitLog("not enough memory for another worker")
	p.awaitIdle(2)
	q.awaitState(q.python(sayDone), "completed 1")
	q.equal("the starts, with doctor's", len(strings.Fields(q.read("starts"))), 3)

	// There is no room for a spare, so one worker must go before it is known whether the new code starts.
	q.write("start-py", "sys.exit('broken deploy')")
	p.Signal(syscall.SIGHUP)
	p.awaitLog("reload failed")
	q.awaitState(q.python(sayDone), "completed 1")
}

func TestWornWorkersWithoutRoomForASpareDoNotAllLeaveForBrokenCode(t *testing.T) {
	q := newResidentQueue(t)
	q.write("start-py", "kept.append(b'x' * (200 << 20))")
	p := q.start("--workers=2", "--memory-limit=700", "QUEUETY_WORKER_MAX_JOBS=10")
	p.awaitIdle(2)
	q.write("start-py", "sys.exit('broken deploy')")
	for range 60 {
		q.python("time.sleep(0.05); " + sayDone)
	}
	q.awaitEmpty()
	q.equal("the jobs", q.tally(), "completed 1 60")
}

func TestResidentHandlerIsCancelledReloadedAndDrained(t *testing.T) {
	q := newResidentQueue(t)
	q.write("handlers/broken", "#!/bin/sh\nexit 1")
	p := q.start("--resident=py,broken")
	cancelled := q.python("wait_for('never')")
	first := q.processOf(cancelled)
	q.run("cancel", fmt.Sprint(cancelled))
	q.equal("the cancelled one lives", testbed.Alive(first), false)
	before := q.processOf(q.python(sayDone))

	q.write("start-py", "sys.exit('broken deploy')") // beside one that has never started
	p.Signal(syscall.SIGHUP)
	p.awaitLog("reload failed; the old workers go on")
	q.equal("the process after a failed reload", q.processOf(q.python(sayDone)), before)
	q.write("start-py", "kept.append('new code')")
	p.Signal(syscall.SIGHUP)
	p.awaitMetric(`worker_exits_total{reason="reload"}`, 1)
	q.equal("the old one lives", testbed.Alive(before), false)

	running := q.python("wait_for('go'); say(done=kept == ['new code'])")
	q.processOf(running)
	p.Signal(syscall.SIGTERM)
	p.awaitLog("draining")
	q.open("go")
	p.awaitExit(0)
	q.equal("the job in the drain", q.state(running), "completed 1")

	unused := q.start()
	unused.awaitIdle(1)
	unused.stop()
	q.lacks(p.log()[strings.LastIndex(p.log(), "draining"):]+unused.log(), "Traceback")

	refunded := q.python("wait_for('never')")
	p = q.start("--drain-timeout=0")
	q.processOf(refunded)
	p.stop()
	q.equal("the job at a drain timeout", q.state(refunded), "pending 0")
	q.awaitNoProcesses()
}

func TestResidentHandlerEndsWithItsLeaseAndWithItsWorker(t *testing.T) {
	q := newResidentQueue(t)
	proxy := q.proxy()
	id := q.pythonAs(job{}, "wait_for('go'); "+sayDone)
	q.start(shortLease)
	process := q.processOf(id)
	q.must(os.Remove(q.path("job1")))
	proxy.SetDown(true)
	q.await("the job to be ended", func() bool { return !testbed.Alive(process) })
	proxy.SetDown(false)

	process = q.processOf(id)
	q.kill(testbed.Stat(process).PPID, syscall.SIGKILL)
	q.await("it to die with its worker", func() bool { return !testbed.Alive(process) })
	q.open("go")
	q.awaitState(id, "completed 2")
}

func TestResidentHandlerIsRecycledForGrowthAndJobsAndEndedForALeak(t *testing.T) {
	q := newResidentQueue(t)
	take := func(megabytes int) string { return fmt.Sprintf("kept.append(b'x' * (%d << 20)); ", megabytes) }
	p := q.start("QUEUETY_WORKER_MAX_MEMORY=64", "QUEUETY_WORKER_MAX_JOBS=6", "--memory-limit=500")
	loaded := q.processOf(q.python(take(80) + sayDone))
	q.equal("the process after a large first job", q.processOf(q.python(sayDone)), loaded)
	q.python(take(80) + sayDone)
	p.awaitMetric(`worker_exits_total{reason="max_memory"}`, 1)
	q.write("start-py", "sys.exit('broken deploy')")
	for range 20 {
		q.python(sayDone)
	}
	q.awaitEmpty()
	p.awaitLog("broken deploy")
	q.equal("workers that have left with no successor", p.metric(`worker_exits_total{reason="max_jobs"}`), 0)
	q.write("start-py", "")
	p.awaitMetric(`worker_exits_total{reason="max_jobs"}`, 1)

	leaking := q.python("while True: " + take(2) + "time.sleep(0.01)")
	q.awaitState(q.python(sayDone), "completed 1")
	q.contains(q.lastError(leaking), "OutOfMemory")
	q.awaitEmpty()
	q.equal("the jobs", q.tally(), "completed 1 24; buried 1 1")
}

func TestExampleOfAResidentHandler(t *testing.T) {
	q := newQueue(t)
	for _, payload := range []string{`{"text":"to be or not"}`, `{"text":5}`, `[]`} {
		q.run("dispatch", "words", "--attempts=2", "--payload="+payload)
	}
	_, log, _ := q.try("", "flush", "--handlers="+filepath.Join(testbed.Root(), "examples/handlers"), "--resident=words")
	q.contains(log, `"text":"4 words","job":1`)
	q.equal("the jobs", q.query("SELECT status, attempts FROM {jobs} ORDER BY id"), "completed 1; buried 2; buried 1")
}
