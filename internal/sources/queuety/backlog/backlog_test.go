package backlog

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/admission"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/handlers"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

const probeEvery = 50 * time.Millisecond

// rig is a backlog that runs on a table in memory, by a clock that moves only while all else waits.
type rig struct {
	*testing.T
	*Backlog
	table     *table
	deferrals atomic.Int64
	// changes wakes whoever plays the pool.
	changes chan struct{}
}

func (r *rig) Deferred(jobs.Reason) { r.deferrals.Add(1) }
func (r *rig) DatabaseError()       {}

// Resolve does the scheduler's part.
func (r *rig) Resolve(now time.Time, offer *source.Offer, event source.Event) {
	move, allowed := offer.Move(event)
	if !allowed {
		r.Fatalf("an offer that is %s cannot be %s", offer.State(), source.NameOf(event))
	}
	r.Apply(now, offer, move)
}

// onRig runs a test on the queues first and second. fill makes the rows that are there before the backlog starts.
func onRig(t *testing.T, fill func(*table), test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, table: &table{delay: time.Millisecond}, changes: make(chan struct{}, 1)}
		log := slog.New(slog.DiscardHandler)
		fill(r.table)
		r.Backlog = New(Config{
			Finder: r.table, Queues: []string{"first", "second"}, MaxChildren: 6, ProbeEvery: probeEvery, Timeout: 10 * time.Second, Changed: r.changes,
			Admission: admission.Config{UseProfiles: true, ProfileTTL: time.Minute, Bundle: 8, Log: log}, Handlers: &handlers.Catalog{}, Observer: r, Log: log,
		})
		ctx, stop := context.WithCancel(t.Context())
		go r.Backlog.Run(ctx)
		defer func() {
			stop()
			time.Sleep(time.Minute) // for reads that are under way
		}()
		r.pass(probeEvery)
		test(r)
	})
}

func empty(*table) {}

func (r *rig) pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// take waits for an offer, and is nil if none comes within the time.
func (r *rig) take(within time.Duration) *source.Offer {
	for deadline := time.Now().Add(within); ; r.pass(time.Millisecond) {
		if offer := r.Take(time.Now(), names.Queuety); offer != nil || !time.Now().Before(deadline) {
			return offer
		}
	}
}

// claim answers an offer as a child does, and returns the row that it has claimed, if any.
func (r *rig) claim(offer *source.Offer) (claimed *row) {
	var event source.Event = source.Gone{}
	r.table.change(func() {
		for _, id := range offer.IDs {
			if job := r.table.rows[id-1]; r.table.claimable(job) {
				job.status, claimed, event = "processing", job, source.Claimed{Job: job.Candidate}
				job.runs++
				return
			}
		}
	})
	r.Resolve(time.Now(), offer, event)
	return claimed
}

func (r *rig) finish(offer *source.Offer, job *row, outcome jobs.Outcome) {
	r.Resolve(time.Now(), offer, source.Returned{})
	r.table.change(func() {
		job.status = map[jobs.Outcome]string{jobs.Completed: "completed", jobs.Retried: "pending"}[outcome]
	})
	r.Resolve(time.Now(), offer, source.Settled{})
	finished := jobs.Finished{Job: job.Candidate, Outcome: outcome}
	finished.Job.Source = names.Queuety
	r.Follow(time.Now(), &finished, false)
}

// expectNext takes the next offer, which must be of the job and come within the time, and claims it.
func (r *rig) expectNext(job *row, within time.Duration) *source.Offer {
	r.Helper()
	offer := r.take(within)
	if offer == nil || offer.IDs[0] != job.ID {
		r.Fatalf("want job %d within %s, got %+v", job.ID, within, offer)
	}
	r.claim(offer)
	return offer
}

func (r *rig) expectNone(within time.Duration) {
	r.Helper()
	if offer := r.take(within); offer != nil {
		r.Fatalf("job %d is offered", offer.IDs[0])
	}
}

func TestJobsComeByQueueThenPriorityThenID(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		onRig(t, func(rows *table) {
			for range 8 {
				like := jobs.Candidate{Queue: []string{"first", "second", "another's"}[random.IntN(3)], Priority: random.IntN(8) - 2}
				rows.add(random.IntN(300), row{Candidate: like}) // often more than a page
			}
		}, func(r *rig) {
			want := slices.DeleteFunc(slices.Clone(r.table.rows), func(job *row) bool { return job.Queue == "another's" })
			slices.SortStableFunc(want, func(a, b *row) int {
				return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(jobtable.Level(&b.Candidate), jobtable.Level(&a.Candidate)))
			})
			for _, job := range want {
				r.finish(r.expectNext(job, probeEvery), job, jobs.Completed)
			}
			r.expectNone(2 * rescanEvery)
		})
	}
}

func TestPoolRestsWhileAProfileIsRead(t *testing.T) {
	onRig(t, empty, func(r *rig) {
		r.table.change(func() { r.table.profileCost = time.Second })
		r.table.add(1, row{})
		for wakes := 0; r.Take(time.Now(), names.Queuety) == nil; wakes++ {
			if wakes > int(2*time.Second/probeEvery) {
				r.Fatal("the pool and the reader wake each other")
			}
			<-r.changes
		}
	})
}

func TestProbeFindsWhatIsNewWithoutWaitingForARescan(t *testing.T) {
	const soon = probeEvery + 5*time.Millisecond
	onRig(t, empty, func(r *rig) {
		late := r.table.add(1, row{})
		r.table.change(func() { late.status = "" })
		first := r.table.add(1, row{})
		dependant := r.table.add(1, row{dependsOn: first.ID})
		offer := r.expectNext(first, soon)

		r.table.change(func() { late.status = "pending" })
		r.expectNext(late, soon)
		r.finish(offer, first, jobs.Retried)
		r.finish(r.expectNext(first, soon), first, jobs.Completed)
		r.expectNext(dependant, soon)

	})
}

func TestBurstThatIsTooLargeForAProbeIsReadByTheCursors(t *testing.T) {
	onRig(t, empty, func(r *rig) {
		r.table.add(4*probePage, row{Candidate: jobs.Candidate{Queue: "another's"}})
		r.table.add(2*probePage, row{})
		began := time.Now()
		for _, job := range r.table.rows[4*probePage:] {
			r.expectNext(job, 2*probeEvery)
		}
		if took := time.Since(began); took > 2*probeEvery {
			r.Errorf("it took %s, as if by further probes or a rescan", took)
		}
	})
}

func TestRescanDropsWhatIsNoLongerClaimableAndKeepsTheOrder(t *testing.T) {
	onRig(t, func(rows *table) {
		rows.add(300, row{dueAt: time.Now().Add(time.Second)})
		rows.add(10, row{})
	}, func(r *rig) {
		// The last ten are in hand when the first 300 come due, which is more than a page.
		r.pass(rescanEvery + probeEvery)
		rows := r.table.rows
		r.table.change(func() { rows[0].status = "buried" })
		r.pass(rescanEvery + probeEvery)
		for _, job := range rows[1:] {
			r.expectNext(job, probeEvery)
		}
	})
}

func TestJobIsInOneStreamOfItsLaneWhicheverLimitsHoldIt(t *testing.T) {
	filters := []jobtable.Filter{{Group: "api"}, {Handler: "send"}, {MinCost: 2}, {NeedsSite: true}}
	for seed := range uint64(200) {
		random, l := rand.New(rand.NewPCG(seed, 0)), newLane("first", 0)
		for range 5 {
			l.streams[random.IntN(len(l.streams))].split(filters[random.IntN(len(filters))])
		}
		job := &row{Candidate: jobs.Candidate{
			ID: 1, Queue: "first", Group: []string{"", "api"}[random.IntN(2)], Handler: []string{"resize", "send"}[random.IntN(2)],
			Cost: random.Int64N(4), BatchID: random.Uint64N(2),
		}}
		for _, s := range l.streams {
			if reads, routed := job.isIn(s.span(0, 1)), l.route(&entry{Candidate: job.Candidate}) == s; reads != routed {
				t.Fatalf("seed %d: %+v is read by a stream %v, and routed to it %v", seed, job, reads, routed)
			}
		}
	}
}

func TestRescanFindsWhatComesDueAndATableThatWasEmptied(t *testing.T) {
	onRig(t, func(rows *table) { rows.add(3, row{dueAt: time.Now().Add(time.Minute)}) }, func(r *rig) {
		r.expectNone(time.Minute - 2*probeEvery)
		for _, job := range r.table.rows {
			r.finish(r.expectNext(job, rescanEvery+2*probeEvery), job, jobs.Completed)
		}
		r.table.change(func() { r.table.rows = nil })
		r.pass(rescanEvery + probeEvery)
		r.expectNext(r.table.add(1, row{}), 2*probeEvery)
	})
}

func TestCostlyRescanWaitsOnlyWhileNothingHappens(t *testing.T) {
	const cost = 200 * time.Millisecond
	onRig(t, func(rows *table) {
		rows.scanCost = cost
		rows.add(1, row{dueAt: time.Now().Add(time.Hour)})
		rows.add(1, row{dependsOn: 1})
		rows.add(1, row{dependsOn: 1, dueAt: time.Now().Add(time.Hour)})
	}, func(r *rig) {
		rescans := map[time.Time]bool{}
		for range 100 {
			r.pass(time.Second)
			r.mu.Lock()
			rescans[r.rescanned] = true
			r.mu.Unlock()
		}
		if len(rescans) > 9 {
			r.Fatalf("%d rescans in 100 s", len(rescans))
		}
		first, blocked, edited := r.table.rows[0], r.table.rows[1], r.table.rows[2]
		r.table.change(func() { first.status, edited.dueAt, edited.dependsOn = "completed", time.Time{}, edited.ID })
		r.expectNext(blocked, (rescanPace+3)*cost)
		r.pass(2 * rescanPace * cost)
		r.table.change(func() { edited.dependsOn = 0 })
		r.expectNext(edited, (quietPace+3)*cost+rescanEvery)
	})
}

func TestJobBehindAFullGroupCostsFewRowsToReach(t *testing.T) {
	onRig(t, func(rows *table) {
		rows.add(5000, row{Candidate: jobs.Candidate{Group: "api", GroupLimit: 1}})
		rows.add(1, row{})
	}, func(r *rig) {
		rows := r.table.rows
		offer := r.expectNext(rows[0], probeEvery)
		r.expectNext(rows[5000], probeEvery)
		r.table.change(func() {
			if r.table.rowsRead > 2*r.page {
				t.Errorf("%d rows were read", r.table.rowsRead)
			}
		})
		r.expectNone(2 * rescanEvery)
		r.finish(offer, rows[0], jobs.Completed)
		r.expectNext(rows[1], 0)
	})
}

func TestRateLimitOfPayloadsLetsTheHandlersOtherJobsPass(t *testing.T) {
	onRig(t, func(rows *table) {
		rows.add(1000, row{rate: jobtable.RateOfPayload})
		rows.add(1, row{})
	}, func(r *rig) {
		rows := r.table.rows
		r.Resolve(time.Now(), r.take(probeEvery), source.Deferred{Deferral: &jobs.Deferral{Job: rows[0].Candidate, Reason: jobs.RateLimited, Wait: 10 * time.Second}})
		r.expectNext(rows[1000], 2*probeEvery)
		r.expectNone(9 * time.Second)
		r.expectNext(rows[0], time.Second)
	})
}

func TestReadThatBeganBeforeAJobWasSettledDoesNotBringItBack(t *testing.T) {
	onRig(t, func(rows *table) { rows.add(1, row{}) }, func(r *rig) {
		job := r.table.rows[0]
		r.table.change(func() { r.table.delay = 100 * time.Millisecond })
		// A rescan has read the row once that count moves, and its answer is on its way.
		for before, now := -1, 0; before < 0 || now == before; r.pass(time.Millisecond) {
			r.table.change(func() { before, now = cmp.Or(max(before, 0), r.table.rowsRead), r.table.rowsRead })
		}
		r.finish(r.expectNext(job, 0), job, jobs.Completed)
		r.expectNone(time.Second)
	})
}

func TestNothingIsKnownDuringAnOutageAndAllIsReadAgainAfterIt(t *testing.T) {
	onRig(t, func(rows *table) { rows.add(2, row{}) }, func(r *rig) {
		r.table.change(func() { r.table.err = io.EOF })
		r.pass(2 * probeEvery)
		if count, known := r.Startable(time.Now(), names.Queuety, 6), r.Contact().Answers(); count != 0 || known || r.Exhausted(time.Now(), time.Time{}) {
			t.Errorf("%d jobs are startable, known is %v, or it is exhausted", count, known)
		}
		r.expectNone(time.Second)
		r.table.change(func() { r.table.err, r.table.rows[0].status = nil, "completed" })
		r.expectNext(r.table.rows[1], time.Second+probeEvery)
	})
}

func TestWalkOnlyLooksAndADeferralIsCountedOnce(t *testing.T) {
	b := &rig{T: t}
	b.Backlog = New(Config{Queues: []string{"first"}, Admission: admission.Config{Log: slog.New(slog.DiscardHandler)}, Observer: b})
	job := jobs.Candidate{ID: 1, WorkflowID: 1} // it needs a site, and there is none
	l := b.laneOf(0, &job)
	for _, l := range b.lanes {
		l.streams[0].more = false
	}
	l.insert(entry{Candidate: job, stream: l.streams[0]})
	b.contact.Since = time.Now()

	if v := b.walk(time.Now(), 1); len(v.passed) != 1 || b.deferrals.Load() != 0 {
		t.Fatalf("the walk passed %d jobs, and counted %d", len(v.passed), b.deferrals.Load())
	}
	b.Take(time.Now(), names.Queuety)
	b.Startable(time.Now(), names.Queuety, 1)
	if b.deferrals.Load() != 1 {
		t.Fatalf("the deferral was counted %d times", b.deferrals.Load())
	}
}
