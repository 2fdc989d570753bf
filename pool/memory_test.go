package pool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/scaler"
	"github.com/queuety-pool/queuety-pool/signals"
)

func adaptive(most int) func(*world, *Config) {
	return func(_ *world, config *Config) { config.Size = scaler.Policy{Min: 1, Max: most, IdleGrace: time.Hour} }
}

// sizes has every worker at its fresh size.
func (w *world) sizes() map[int]int64 {
	trees := map[int]int64{}
	for _, worker := range w.workers {
		trees[worker.id] = freshSize
	}
	return trees
}

func TestPoolGrowsOnlyByWholeShares(t *testing.T) {
	// A share is 128 MB and the 10 of a fresh child. The first child has 128 of its own yet to take, and 32 stay free.
	const forTwo = (32 + 128 + 138) * mb
	for headroom, fit := range map[int64]int{0: 1, forTwo - 1: 1, forTwo: 2, forTwo + 138*mb - 1: 2, forTwo + 138*mb: 3} {
		w := newWorld(t, 0, adaptive(6))
		w.settle()
		w.read(headroom, w.sizes())
		w.addJobs(10)
		w.settle()
		w.expect(fmt.Sprintf("%d fit in %d bytes", fit, headroom), len(w.workers) == fit)
		w.expect("the refusal is counted once", slices.Equal(w.seen.refusals, []string{"memory"}))
	}
}

func TestChildThatIsHalfBootedIsCountedAsAWholeOne(t *testing.T) {
	w := newWorld(t, 0, nil)
	w.happen(backlogChanged{})
	w.step(w.workers[0], true)
	w.read(100*mb, map[int]int64{1: freshSize, 2: 4 * mb})
	state := w.pool.memory.forScaler(w.pool.children)
	w.expect("what it has so far is set aside", state.Headroom == 104*mb && slices.Equal(state.Children, []int64{freshSize, 0}))
}

func TestPressureRetiresIdleChildrenButTheLastAndOutlastsItsCause(t *testing.T) {
	w := newWorld(t, 0, func(_ *world, config *Config) { config.Size.Min, config.Size.Max = 3, 3 })
	w.settle()
	w.read(31*mb, w.sizes())
	w.settle()
	w.expect("one is left", len(w.workers) == 1 && slices.Equal(w.seen.exits, []string{"memory_pressure", "memory_pressure"}))

	w.read(500*mb, w.sizes())
	w.pass(pressureLasts - 2*tickEvery)
	w.expect("it stays so for a while", len(w.workers) == 1 && w.pool.status(w.now).Unready == "memory is short")
	w.pass(2 * tickEvery)
	w.expect("then the pool grows back", len(w.workers) == 3 && w.pool.status(w.now).Unready == "")
}

func TestPoolThatStaysNearItsLimitEndsNoJob(t *testing.T) {
	w := newWorld(t, 0, nil)
	workers := w.start(2)
	for range 100 {
		w.read(10*mb+w.Int64N(leastFall), w.sizes())
	}
	w.expect("both run on", workers[0].ending == nil && workers[1].ending == nil)
}

func TestParentsOwnPHPIsEndedIfItIsLargerThanAnyJob(t *testing.T) {
	for size, endsPHP := range map[int64]bool{99 * mb: false, 101 * mb: true} {
		w := newWorld(t, 0, nil)
		worker := w.start(1)[0]
		w.background.php = 99
		w.read(100*mb, nil)
		w.read(10*mb, map[int]int64{worker.id: 100 * mb, 99: size})
		w.expect("the larger alone is ended", (w.background.endedFor != nil) == endsPHP && (worker.ending != nil) != endsPHP)
	}
}

func TestGuardEndsTheLargestJobAloneAndBeforeMemoryRunsOut(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, seed, func(_ *world, config *Config) { config.Size.Min, config.Size.Max = 4, 4 })
			workers, trees := w.start(4), w.sizes()
			headroom := (100 + w.Int64N(300)) * mb
			for headroom >= 16*mb {
				w.expect("no job is ended while there is a margin", !slices.ContainsFunc(workers, func(worker *fakeWorker) bool { return worker.ending != nil }))
				growth := 1 + w.Int64N(8*mb)
				trees[workers[w.IntN(4)].id] += growth
				headroom -= growth
				w.read(headroom, maps.Clone(trees))
			}
			largest := slices.MaxFunc(workers, func(a, b *fakeWorker) int { return cmp.Compare(trees[a.id], trees[b.id]) })
			w.expect("the backlog knows how far it has grown", w.jobs.room.Grown[largest.child.job.offer] == trees[largest.id]-freshSize)

			// Another outgrows it while it is on its way out.
			trees[workers[w.IntN(4)].id] += 1 << 30
			w.read(0, trees)
			for _, worker := range workers {
				w.expect("the largest alone is ended", (worker.ending != nil) == (worker == largest))
			}
			w.expect("that is a failure of memory", largest.ending.Failure.Class == jobs.ClassMemory)
		})
	}
}

func TestGuardEndsAnyJobBeforeAnUpdate(t *testing.T) {
	w := newWorld(t, 0, func(_ *world, config *Config) { config.Size.Min, config.Size.Max = 2, 2 })
	workers, trees := w.start(2), w.sizes()
	update, other := workers[0], workers[1]
	update.child.hasUpdated = true
	trees[update.id] += 200 * mb
	w.read(100*mb, maps.Clone(trees))
	w.read(0, trees)
	w.expect("the smaller job is ended", other.ending != nil && update.ending == nil)
}

func TestChildTooFullForAJobThatAFreshOneCouldRunIsReplaced(t *testing.T) {
	// A child may have 128 MB, of which a job should leave 16.
	for name, test := range map[string]struct {
		job      source.Estimate
		replaced bool
	}{
		"it fits":                    {source.Estimate{Kind: inGo(true), Need: 52 * mb}, false},
		"it fits only a fresh one":   {source.Estimate{Kind: inGo(true), Need: 53 * mb}, true},
		"it fits none":               {source.Estimate{Kind: inGo(true), Need: 103 * mb}, false},
		"it runs in another process": {source.Estimate{Kind: inGo(false), Need: 53 * mb}, false},
	} {
		w := newWorld(t, 0, adaptive(1))
		worker := w.start(1)[0]
		worker.memory.Go, w.jobs.estimate = 60*mb, test.job
		w.addJobs(1)
		w.step(worker, true)
		w.settle()
		w.expect(name+", and runs", len(w.running()) == 1 && (w.running()[0] != worker) == test.replaced)
	}
}

func TestOfferCarriesTheCeilingForAChildThatLosesItsParent(t *testing.T) {
	w := newWorld(t, 0, adaptive(1))
	w.settle()
	w.read(200*mb, map[int]int64{1: 30 * mb})
	w.addJobs(1)
	w.expect("it may take the headroom, less the margin", w.workers[0].offers[0].Ceiling == (30+200-16)*mb)
}

func TestReloadWithNoRoomForASpareChildReplacesOneAtATime(t *testing.T) {
	w := newWorld(t, 0, nil)
	w.settle()
	w.read(100*mb, w.sizes())
	w.signal(signals.Reload)
	for range 20 {
		w.expect("there are never more, and one always serves", len(w.workers) <= 2 && w.pool.count((*child).serving) >= 1)
		for _, worker := range slices.Clone(w.workers) {
			w.step(worker, true)
		}
	}
	w.expect("both have been replaced", slices.Equal(w.seen.exits, []string{"reload", "reload"}) && w.pool.count((*child).idle) == 2)
}

func TestMemoryIsReadTheSoonerTheLessThereIs(t *testing.T) {
	for name, test := range map[string]struct {
		measuring, changes bool
		headroom           int64
		wait               time.Duration
	}{
		"nearly none":                 {measuring: true, headroom: mb, wait: quickestReading},
		"some":                        {measuring: true, headroom: 256 * mb, wait: 250 * time.Millisecond},
		"plenty":                      {measuring: true, headroom: 4096 * mb, wait: slowestReading},
		"an idle pool":                {headroom: mb, wait: quickestAtRest},
		"an idle pool with plenty":    {headroom: 16384 * mb, wait: slowestAtRest},
		"an idle pool that gets work": {changes: true, headroom: 256 * mb, wait: 0},
		"the same with plenty":        {changes: true, headroom: 4096 * mb, wait: 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, began := sampler{due: time.NewTimer(time.Hour), measuring: test.measuring}, time.Now()
			s.schedule(memory.Headroom{Bytes: test.headroom, Source: "the test"}, false)
			if test.changes {
				s.noteChange()
			}
			<-s.due.C
			if wait := time.Since(began); wait != test.wait {
				t.Errorf("%s: the next reading comes after %s, want %s", name, wait, test.wait)
			}
		})
	}
}

// inGo says whether a job runs in its child's own memory.
type inGo bool

func (is inGo) PartOf(memory wire.Memory) int64 {
	if is {
		return memory.Go
	}
	return 0
}
