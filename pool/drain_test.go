package pool

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/signals"
)

func withDrainTimeout(timeout time.Duration) func(*world, *Config) {
	return func(_ *world, config *Config) { config.DrainTimeout = &timeout }
}

func (w *world) drained() bool {
	select {
	case <-w.pool.drain.done:
		return true
	default:
		return false
	}
}

func TestDrainWaitsForAJobHoweverLongItRuns(t *testing.T) {
	w := newWorld(t, 0, nil)
	worker := w.start(1)[0]
	w.signal(signals.Drain)
	w.addJobs(1)
	w.settle()
	w.expect("the idle child has left, and no more work may begin", len(w.workers) == 1 && w.background.stopped)

	w.pass(time.Hour, worker)
	w.expect("the job runs on", worker.ending == nil && !worker.killed && !w.drained())
	w.step(worker, true)
	w.settle()
	w.expect("the pool ends, and has left the new job", w.pool.finished(w.now) && len(w.jobs.pending) == 1)
	w.expect("both children were drained", slices.Equal(w.seen.exits, []string{"drained", "drained"}))
}

func TestDrainOverTheControlSocketWaitsForItsSignal(t *testing.T) {
	w := newWorld(t, 0, nil)
	w.settle()
	w.happen(drainAsked{})
	w.settle()
	w.signal(signals.Reload)
	w.pass(time.Minute)
	w.expect("it has drained, and stays", w.drained() && !w.pool.finished(w.now) && w.pool.status(w.now).Unready == "draining")
	w.signal(signals.Drain)
	w.expect("it ends", w.pool.finished(w.now))
}

func TestDrainTimeoutRefundsTheJobAndThenKillsItsChild(t *testing.T) {
	w := newWorld(t, 0, withDrainTimeout(10*time.Second))
	worker := w.start(1)[0]
	w.signal(signals.Drain)
	w.pass(9*time.Second, worker)
	w.signal(signals.Drain) // it buys no more time
	w.expect("the job runs on", worker.ending == nil && !w.background.aborted)

	w.pass(time.Second, worker)
	w.expect("it is ended without a failure", worker.ending != nil && worker.ending.Failure == nil && w.background.aborted)
	w.pass(abortTimeout, worker)
	w.expect("its child has time to do that", !worker.killed)
	w.pass(tickEvery, worker)
	w.expect("then it is killed", worker.killed)
	w.settle()
	death := <-w.deaths
	w.expect("the parent refunds the job", death.Started.ID == 1 && death.Ending == jobs.Ending{} && w.pool.finished(w.now))
}

func TestJobThatIsClaimedAfterAnAbortIsEndedAtOnce(t *testing.T) {
	w := newWorld(t, 0, nil)
	w.settle()
	w.addJobs(1)
	worker := w.workers[0]
	claimed, _ := worker.step(true)
	w.signal(signals.Abort)
	w.happen(childSpoke{worker.child, claimed})
	w.expect("it is ended without a failure", worker.ending != nil && worker.ending.JobID == 1 && worker.ending.Failure == nil)
}

func TestDrainBoundsItsWaitForTheDatabaseAndNotForTheSitesCode(t *testing.T) {
	const forever = time.Hour
	for name, test := range map[string]struct {
		databaseAway, siteCodeRuns, abort bool
		waits                             time.Duration
	}{
		"a write that is slow":             {waits: 30 * time.Second},
		"a database that is away":          {databaseAway: true, waits: abortTimeout},
		"a hook":                           {siteCodeRuns: true, waits: forever},
		"a hook behind a missing database": {siteCodeRuns: true, databaseAway: true, waits: 30 * time.Second},
		"a hook after an abort":            {siteCodeRuns: true, abort: true, waits: abortTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 0, func(_ *world, config *Config) { config.Size.Min, config.Size.Max = 1, 1 })
			worker := w.start(1)[0]
			w.signal(signals.Drain)
			if test.abort {
				w.signal(signals.Abort)
			}
			if test.databaseAway {
				w.jobs.contact = time.Time{}
			}
			w.background.working = test.siteCodeRuns
			w.die(worker, false)
			w.pass(test.waits)
			w.expect("it still waits", !w.pool.finished(w.now) && !w.drained())
			w.pass(tickEvery)
			w.expect("then it gives up, unless the site's code runs", w.pool.finished(w.now) == (test.waits != forever))
		})
	}
}

func TestDrainEndsWithinItsTimeoutWhateverTheChildrenDo(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newRandomWorld(t, seed)
			w.storm(w.IntN(400))
			timeout := time.Duration(w.IntN(20)) * tickEvery
			w.pool.config.DrainTimeout = &timeout
			hung := map[*fakeWorker]bool{}
			for _, worker := range w.workers {
				hung[worker] = w.IntN(2) == 0
			}
			began := w.now
			w.signal(signals.Drain)
			for !w.pool.finished(w.now) {
				for _, worker := range slices.Clone(w.workers) {
					wasEnded := worker.running() && (worker.ending != nil || worker.killed)
					w.expect("no job is ended before the timeout", !wasEnded || w.now.Sub(began) >= timeout)
					if !hung[worker] || worker.killed {
						w.step(worker, true)
					}
				}
				w.expect("the drain ends in time", w.now.Sub(began) <= timeout+abortTimeout+tickEvery)
				w.pass(tickEvery)
			}
			w.expect("no offer is left open", len(w.jobs.open) == 0)
		})
	}
}
