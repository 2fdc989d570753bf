package e2e

import "testing"

func TestHandlerThatFailsInAnOperatorsWordsHasFailed(t *testing.T) {
	q := newQueue(t)
	for _, verb := range []string{"Cancelled", "Buried"} {
		q.shell(verb, "echo "+verb+" by an operator >&2; exit 1")
		q.add(job{Handler: verb, MaxAttempts: 2}, do{})
	}
	p := q.start()
	p.awaitIdle(1)
	q.awaitEmpty()
	q.equal("errors", q.query("SELECT error_message FROM {jobs} ORDER BY id"), "Cancelled by an operator; Buried by an operator")
	p.stop()
	q.contains(p.log(), "job failed and will be retried", "job buried")
	q.lacks(p.log(), "given up")
	q.equal("the fleet's counts", q.query("SELECT jobs, failed FROM {pool_machines}"), "4 4")
}
