package pool

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/signals"
)

func newRandomWorld(t *testing.T, seed uint64) *world {
	return newWorld(t, seed, func(w *world, config *Config) {
		least := w.IntN(3)
		config.Size.Min, config.Size.Max = least, max(least+w.IntN(5), 1)
		config.MaxJobs, config.Lease = 1+w.IntN(12), jobs.Lease(time.Hour)
		if seed%2 == 0 {
			config.Start.Site = &sites.Site{} // so that replacements warm up early
		}
	})
}

// behave lets time pass, or one worker take its next step.
func (w *world) behave() {
	w.now = w.now.Add(time.Duration(w.IntN(20)) * time.Millisecond)
	if len(w.workers) == 0 || w.IntN(5) == 0 {
		w.happen(ticked{})
		return
	}
	w.step(w.workers[w.IntN(len(w.workers))], w.IntN(10) > 0)
}

func (w *world) disturb() {
	switch roll := w.IntN(100); {
	case roll < 3:
		w.addJobs(w.IntN(20))
	case roll < 5 && len(w.workers) > 0:
		w.exit(w.workers[w.IntN(len(w.workers))], false)
	case roll < 6:
		w.signal(signals.Reload)
	case roll < 7:
		w.jobs.contact = time.Time{}
	case roll < 15:
		w.jobs.contact = w.now
	}
}

func (w *world) checkInvariants() {
	running := 0
	for _, worker := range w.workers {
		w.checkState(worker)
		if !worker.running() {
			continue
		}
		running++
		if worker.killed || worker.ending != nil {
			w.Fatal("a healthy job was ended")
		}
	}
	if most := w.pool.config.Size.Max; running > most || len(w.workers) > most+1 {
		w.Fatalf("%d jobs run in %d children, with a maximum of %d", running, len(w.workers), most)
	}
}

// checkState holds a child's state against what it has, and against what its worker is doing.
func (w *world) checkState(worker *fakeWorker) {
	c := worker.child
	hasOffer := c.state == claiming || c.state == switching
	hasJob := c.state == running || c.state == settling || c.state == switching
	idleForGood := c.idle() && c.retiring()
	if hasOffer != (c.offer != nil) || hasJob != (c.job != nil) || c.running() != worker.running() || idleForGood {
		w.Fatalf("a child is %s, with the offer %v, the job %v and the reason %q, and its worker is %+v", c.state, c.offer, c.job, c.reason, worker)
	}
}

func (w *world) behaveUntil(what string, fact func() bool) {
	for steps := 0; !fact(); steps++ {
		w.behave()
		w.checkInvariants()
		if steps > 50_000 {
			w.Fatalf("never reached: %s; %d jobs pending, %+v", what, len(w.jobs.pending), w.pool.status(w.now))
		}
	}
}

func (w *world) storm(steps int) {
	for range steps {
		w.disturb()
		w.behave()
		w.checkInvariants()
	}
}

func TestSupervisorKeepsItsInvariantsInAnyOrderOfEvents(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newRandomWorld(t, seed)
			w.storm(1000)

			w.jobs.contact = w.now
			old := slices.Clone(w.workers)
			w.signal(signals.Reload)
			w.behaveUntil("an empty queue, and only the minimum of new, idle children", func() bool {
				return len(w.jobs.pending)+len(w.jobs.open) == 0 && len(w.workers) == w.pool.config.Size.Min && w.pool.count((*child).idle) == len(w.workers) &&
					!slices.ContainsFunc(old, func(worker *fakeWorker) bool { return slices.Contains(w.workers, worker) })
			})

			w.storm(w.IntN(300))
			w.signal(signals.Drain)
			left := slices.Clone(w.jobs.pending)
			w.behaveUntil("the end of the drain", func() bool { return w.pool.finished(w.now) })
			if taken := slices.DeleteFunc(left, func(id uint64) bool { return slices.Contains(w.jobs.pending, id) }); len(taken)+len(w.jobs.open)+len(w.workers) > 0 {
				t.Fatalf("the drain took jobs %v, and left %d offers open and %d children", taken, len(w.jobs.open), len(w.workers))
			}
		})
	}
}

func TestPlaceThatAJobHasFreedGoesToAnotherChildOnlyOnceItIsSettled(t *testing.T) {
	w := newWorld(t, 0, nil)
	worker, other := w.start(1)[0], w.workers[1]
	worker.child.retire(w.now, reasonMaxJobs)
	w.jobs.pending = []uint64{2} // as if the first job's return had freed its group
	w.step(worker, true)
	w.expect("the other child has no offer yet", len(other.offers) == 0)
	w.step(worker, true)
	w.expect("it has one after the report", len(other.offers) == 1)
}

func TestDocsHaveTheTransitionsOfAChild(t *testing.T) {
	docs, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	var diagram strings.Builder
	for _, move := range childTransitions {
		fmt.Fprintf(&diagram, "    %s --> %s: %s\n", move.from, move.to, move.on)
	}
	if want := "    [*] --> booting\n" + diagram.String() + "```"; !strings.Contains(string(docs), want) {
		t.Errorf("docs/architecture.md lacks this diagram:\n%s", want)
	}
}
