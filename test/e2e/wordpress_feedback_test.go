//go:build wordpress

package e2e

import (
	"fmt"
	"testing"
	"time"
)

func TestWordPressJobHasItsOwnTimeoutBackoffAndKey(t *testing.T) {
	s := newSite(t)
	s.run("migrate")
	slow := job{Handler: "php", Payload: []byte(`{"sleep": 600}`), UniqueKey: "one", Timeout: time.Second, Backoff: []time.Duration{time.Hour}}
	thrower := job{Handler: "php", Payload: []byte(`{"fault": "throw", "__queuety_runtime": {"max_attempts": 4}}`), MaxAttempts: 1, Backoff: []time.Duration{0, 2 * time.Hour}}
	id := s.add(slow, do{})
	s.add(thrower, do{})
	s.run("flush")
	s.equal("rows", s.query("SELECT status, attempts, ROUND(TIMESTAMPDIFF(SECOND, NOW(), available_at) / 3600) FROM {jobs} ORDER BY id"), "pending 1 1; pending 2 2")
	s.equal("the error", s.lastError(id), "Timeout the job ran past its timeout of 1s")
	s.equal("the same key", s.add(slow, do{}), id)

	s.php(fmt.Sprintf(`Q::queue()->bury(%d, 'by the plugin');`, id))
	slow.Payload, slow.Timeout = []byte(`{}`), time.Minute
	next := s.add(slow, do{})
	s.run("flush")
	s.equal("the job that has the key now", s.state(next), "completed 1")
}

func TestWordPressBatchAndWorkflowWaitOutASnoozeAndHearOfAPermanentFailure(t *testing.T) {
	s := newSite(t)
	s.withFeedback()
	s.with("QUEUETY_HANDLERS=" + s.path("handlers"))
	s.saying("dozes", `[ -e awake ] || say '{"snooze": 0}'; say '{"progress": {"stage": "step"}}'`)
	s.php(`Q::create_batch([['handler' => 'snooze'], ['handler' => 'permanent']])->allow_failures()->finally(Probe\Last::class)->dispatch();
		Q::workflow('w')->then('dozes')->then(Probe\First::class)->then('permanent')->dispatch();`)
	s.start()
	s.awaitRows("2", "SELECT COUNT(DISTINCT job_id) FROM {logs} WHERE event = 'debug'")
	s.awaitRows("1 1 1", "SELECT pending_jobs, failed_jobs, finished_at IS NULL FROM {batches}")
	s.equal("the workflow", s.query("SELECT status, current_step FROM {workflows}"), "running 0")
	s.open("awake")
	s.awaitEmpty()
	s.equal("rows", s.tally(), "completed 1 3; buried 1 2")
	s.equal("the workflow", s.query("SELECT status, error_message FROM {workflows}"), "failed charge: the card was declined")
	s.equal("the step's progress", s.query(stage, 3), "step")
	s.contains(s.sortedNotes(), "last")
}
