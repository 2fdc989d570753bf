package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestWhatAGoHandlerPrintsIsLoggedUnderItsJobAndItsDeferredCallsRun(t *testing.T) {
	q := newQueue(t)
	compile := exec.Command("go", "build", "-o", q.path("printing"), "./testdata/printing")
	compile.Dir = testbed.Root()
	q.must(compile.Run())
	q.addMany(200, job{Handler: "print"}, do{})
	dying := q.add(job{Handler: "exit", MaxAttempts: 1}, do{})
	p := q.start("--workers=2", "--child="+q.path("printing"))
	q.awaitEmpty()
	p.stop()
	printed := 0
	for line := range strings.Lines(p.log()) {
		var entry struct {
			Msg, Text string
			Job       uint64
		}
		q.must(json.Unmarshal([]byte(line), &entry))
		if entry.Job != 0 && entry.Msg == "output" {
			printed++
			q.equal("a line", entry.Text, fmt.Sprint("this is job ", entry.Job))
		}
	}
	q.equal("lines", printed, 201)
	q.contains(p.log(), `"text":"flushed with the error <nil>"`)
	q.equal("the trace", q.query("SELECT error_trace FROM {logs} WHERE job_id = ? AND event = 'buried'", dying), fmt.Sprint("this is job ", dying))
}

func TestALineOfJSONKeepsItsLevelAndFields(t *testing.T) {
	q := newQueue(t)
	trace := strings.Repeat("x", 20_000)
	line := `{"level":"error","msg":"no stock","order":7,"job":"mine","trace":"` + trace + `"}`
	for _, handler := range []string{"go", "exec"} {
		q.add(job{Handler: handler}, do{Print: line + "\r\n" + `{"level":"info","msg":"routine"}` + "\nplain"})
	}
	_, log, _ := q.try("", "flush", "--log-level=warn")
	var got []string
	for line := range strings.Lines(log) {
		var entry map[string]any
		q.must(json.Unmarshal([]byte(line), &entry))
		got = append(got, fmt.Sprintf("%v %v %v %v %v %v", entry["level"], entry["msg"], entry["job"], entry["order"], entry["field.job"], entry["trace"] == trace))
	}
	q.equal("the log", got, []string{"error no stock 1 7 mine true", "error no stock 2 7 mine true"})
}
