package pool

import (
	"testing"
	"time"
)

func TestSilentChildIsKilledBeforeItsLeaseExpires(t *testing.T) {
	for name, outage := range map[string]bool{"by its own fault": false, "in an outage": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 0, nil)
			w.pass(time.Second)
			lease, workers := w.pool.config.Lease, w.start(2)
			silent, renewing := workers[0], workers[1]
			w.pass(lease.EndJob(), renewing)
			w.expect("it has until then to end the job itself", !silent.killed)
			if outage {
				w.jobs.contact = w.now
			}
			w.pass(lease.Expiry()-lease.EndJob()-tickEvery, renewing)
			w.expect("it alone is killed", silent.killed && !renewing.killed)
			w.settle()
			failure := (<-w.deaths).Ending.Failure
			w.expect("the attempt is spent, but for an outage", (failure == nil) == outage && w.seen.exits[0] == "frozen")
		})
	}
}

func TestChildrenGetTimeToBeHeardAfterTheParentWasStopped(t *testing.T) {
	w := newWorld(t, 0, nil)
	worker := w.start(1)[0]
	w.now = w.now.Add(time.Hour)
	w.happen(ticked{})
	w.pass(w.pool.config.Lease.Renew())
	w.expect("it lives", !worker.killed)
	w.pass(tickEvery)
	w.expect("it is killed if it stays silent", worker.killed)
}

func TestUnansweredOfferGoesToAnotherChild(t *testing.T) {
	w := newWorld(t, 0, nil)
	w.settle()
	w.addJobs(1)
	other := w.workers[1]
	w.pass(answerTimeout)
	w.expect("the first child has it alone", len(other.offers) == 0)
	w.pass(tickEvery)
	w.expect("then the other has it too", len(other.offers) == 1 && other.offers[0].IDs[0] == 1)
}
