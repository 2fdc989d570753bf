package pool

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/parent/admission"
	"github.com/queuety-pool/queuety-pool/internal/parent/backlog"
	"github.com/queuety-pool/queuety-pool/internal/parent/supervision"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/signals"
)

// world drives the loop's handlers with fake workers and a fake clock.
type world struct {
	*testing.T
	*rand.Rand
	pool    *Pool
	jobs    *fakeJobs
	workers []*fakeWorker
	now     time.Time
	lastID  uint64
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0)}
	least := w.IntN(3)
	variables := map[string]string{
		"QUEUETY_MIN_WORKERS": fmt.Sprint(least), "QUEUETY_MAX_WORKERS": fmt.Sprint(max(least+w.IntN(5), 1)),
		"QUEUETY_WORKER_MAX_JOBS": fmt.Sprint(1 + w.IntN(12)), "QUEUETY_WORKER_POOL_IDLE_GRACE": "1", "QUEUETY_LEASE": "1h",
	}
	s, err := settings.Load(settings.Inputs{Getenv: func(name string) string { return variables[name] }})
	if err != nil {
		t.Fatal(err)
	}
	config := supervision.Config{
		Settings: s, Observer: bystander{}, Upkeep: bystander{}, Database: bystander{}, Log: slog.New(slog.DiscardHandler), Context: func(supervision.PoolState) string { return "" },
	}
	if seed%2 == 0 {
		config.Start.Site = &sites.Site{} // so that replacements warm up early
	}
	w.jobs = &fakeJobs{open: map[*backlog.Offer]bool{}, gate: admission.New(s, false, config.Log), contact: w.now}
	w.pool = New(config)
	w.pool.jobs, w.pool.launch = w.jobs, func(c *child) (process, error) {
		if w.pool.drain.requested {
			t.Fatal("a child was spawned during a drain")
		}
		w.workers = append(w.workers, &fakeWorker{child: c})
		return w.workers[len(w.workers)-1], nil
	}
	return w
}

func (w *world) exit(worker *fakeWorker, clean bool) {
	w.workers = slices.DeleteFunc(w.workers, func(other *fakeWorker) bool { return other == worker })
	w.pool.onExit(w.now, worker.child, exit{clean: clean})
	for w.pool.orphans > 0 {
		(<-w.pool.events)(w.now)
	}
}

// behave lets time pass, or one worker take its next step.
func (w *world) behave() {
	if w.now = w.now.Add(time.Duration(w.IntN(20)) * time.Millisecond); len(w.workers) == 0 || w.IntN(5) == 0 {
		w.pool.onTick(w.now)
		return
	}
	worker := w.workers[w.IntN(len(w.workers))]
	if message, exits := worker.step(w.IntN(10) > 0); exits {
		w.exit(worker, !worker.killed)
	} else if message != nil {
		w.pool.onMessage(w.now, worker.child, message)
	}
}

func (w *world) disturb() {
	switch roll := w.IntN(100); {
	case roll < 3:
		for range w.IntN(20) {
			w.lastID++
			w.jobs.pending = append(w.jobs.pending, w.lastID)
		}
		w.pool.reconcile(w.now)
	case roll < 5 && len(w.workers) > 0:
		w.exit(w.workers[w.IntN(len(w.workers))], false)
	case roll < 6:
		w.pool.onIntent(w.now, signals.Reload)
	case roll < 7:
		w.jobs.contact = time.Time{}
	case roll < 15:
		w.jobs.contact = w.now
	}
}

func (w *world) checkInvariants() {
	running := 0
	for _, worker := range w.workers {
		if !worker.running() {
			continue
		}
		if running++; worker.killed || worker.ending {
			w.Fatal("a healthy job was ended")
		}
	}
	if most := w.pool.policy.Max; running > most || len(w.workers) > most+1 {
		w.Fatalf("%d jobs run in %d children, with a maximum of %d", running, len(w.workers), most)
	}
}

func (w *world) behaveUntil(what string, fact func() bool) {
	for steps := 0; !fact(); steps++ {
		w.behave()
		if w.checkInvariants(); steps > 50_000 {
			w.Fatalf("never reached: %s; %d jobs pending, %+v", what, len(w.jobs.pending), w.pool.state(w.now))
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
			w := newWorld(t, seed)
			w.storm(1000)

			w.jobs.contact = w.now
			old := slices.Clone(w.workers)
			w.pool.onIntent(w.now, signals.Reload)
			w.behaveUntil("an empty queue, and only the minimum of new, idle children", func() bool {
				return len(w.jobs.pending)+len(w.jobs.open) == 0 && len(w.workers) == w.pool.policy.Min && w.pool.count((*child).idle) == len(w.workers) &&
					!slices.ContainsFunc(old, func(worker *fakeWorker) bool { return slices.Contains(w.workers, worker) })
			})

			w.storm(w.IntN(300))
			w.pool.onIntent(w.now, signals.Drain)
			left := slices.Clone(w.jobs.pending)
			w.behaveUntil("the end of the drain", func() bool { return w.pool.finished(w.now) })
			if taken := slices.DeleteFunc(left, func(id uint64) bool { return slices.Contains(w.jobs.pending, id) }); len(taken)+len(w.jobs.open)+len(w.workers) > 0 {
				t.Fatalf("the drain took jobs %v, and left %d offers open and %d children", taken, len(w.jobs.open), len(w.workers))
			}
		})
	}
}
