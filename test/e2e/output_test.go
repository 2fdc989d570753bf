package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestWhatAGoHandlerPrintsIsLoggedUnderItsJob(t *testing.T) {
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
		if entry.Msg == "output" {
			printed++
			q.equal("a line", entry.Text, fmt.Sprint("this is job ", entry.Job))
		}
	}
	q.equal("lines", printed, 201)
	q.equal("the trace", q.query("SELECT error_trace FROM {logs} WHERE job_id = ? AND event = 'buried'", dying), fmt.Sprint("this is job ", dying))
}
