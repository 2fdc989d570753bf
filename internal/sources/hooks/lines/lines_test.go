package lines

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/holds"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// rig is lines that no database fills, by a clock that moves only when the test lets it.
type rig struct {
	*testing.T
	*Lines
	watch  *holds.Watch
	free   *holds.Hold
	doubts int
}

func (*rig) Deferred(jobs.Reason) {}
func (*rig) DatabaseError()       {}

const cronLockTimeout = 4 * time.Second

// onRig runs a test on a site whose actions have that many places.
func onRig(t *testing.T, places int, parallel jobs.Rules[int], test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, watch: holds.NewWatch(holds.Config{})}
		r.Lines = New(Config{Parallel: parallel, Doubt: func() { r.doubts++ }, Breached: func() {}, Observer: r, Log: slog.New(slog.DiscardHandler)})
		r.SetPlan(Plan{Actions: ByKey, Cron: ByKey, Places: places, ActionIsSlowAfter: time.Minute, CronLockTimeout: cronLockTimeout})
		r.free = r.newHold()
		time.Sleep(holds.Longest)
		r.contact.Since = time.Now()
		test(r)
	})
}

// newHold lasts for holds.Longest, since nothing looks at the requests.
func (r *rig) newHold() *holds.Hold { return r.watch.Begin(holds.Arrival{}) }

// addAction takes the ids in their order.
func (r *rig) addAction(id uint64, hook string, hold *holds.Hold) {
	l := r.lineOf(names.Actions, hook, "")
	l.entries = append(l.entries, entry{id: id, hook: hook, due: time.Now(), action: &actions.Action{ID: id, Hook: hook}})
	r.arrivals.ofActions = append(r.arrivals.ofActions, actionRange{id, hold})
}

func (r *rig) addEvent(id uint64, hook string, hold *holds.Hold) {
	l := r.lineOf(names.Cron, hook, "")
	l.entries = append(l.entries, entry{id: id, hook: hook, due: time.Now(), event: &hookjob.EventKey{}})
	r.arrivals.ofEvents[id] = hold
}

// resolve does the scheduler's part.
func (r *rig) resolve(offer *source.Offer, events ...source.Event) {
	r.Helper()
	for _, event := range events {
		move, allowed := offer.Move(event)
		if !allowed {
			r.Fatalf("an offer that is %s cannot be %s", offer.State(), source.NameOf(event))
		}
		r.Apply(time.Now(), offer, move)
	}
}

func jobOf(offer *source.Offer) jobs.Candidate {
	return jobs.Candidate{Source: offer.Source, ID: offer.IDs[0], Handler: offer.Handler}
}

// start claims the next job, which must be that one, and lets it run until it no longer keeps the others for its own worker.
func (r *rig) start(name jobs.Source, id uint64) *source.Offer {
	r.Helper()
	offer := r.Take(time.Now(), name)
	if offer == nil || offer.IDs[0] != id {
		r.Fatalf("want job %d, got %+v", id, offer)
	}
	r.resolve(offer, source.Claimed{Job: jobOf(offer)})
	time.Sleep(quickJob)
	return offer
}

func (r *rig) finish(offer *source.Offer) {
	r.resolve(offer, source.Returned{}, source.Settled{})
	r.Follow(time.Now(), &jobs.Finished{Job: jobOf(offer), Outcome: jobs.Completed}, false)
}

// failBeforeBeginning gives the action back, and has the next read show it in its place.
func (r *rig) failBeforeBeginning(offer *source.Offer) {
	l := r.flights[offer].line
	before := slices.Clone(l.entries)
	r.resolve(offer, source.Settled{})
	r.Follow(time.Now(), &jobs.Finished{Job: jobOf(offer), Outcome: jobs.Unstarted, Error: "it cannot be read"}, false)
	r.expectNone(names.Actions, "before the line has been read again")
	time.Sleep(time.Millisecond)
	l.replace(before, time.Now())
}

func (r *rig) expectNone(name jobs.Source, when string) {
	r.Helper()
	if offer := r.Take(time.Now(), name); offer != nil {
		r.Fatalf("job %d is offered %s", offer.IDs[0], when)
	}
}

func TestActionsOfALineWithOnePlaceRunOneAfterAnother(t *testing.T) {
	onRig(t, 1, nil, func(r *rig) {
		r.addAction(1, "a", r.free)
		r.addAction(2, "b", r.free)
		first := r.start(names.Actions, 1)
		r.expectNone(names.Actions, "beside the first")
		r.resolve(first, source.Returned{})
		r.start(names.Actions, 2)
	})
}

func TestPlacesOfOtherRunnersCountAndASlowActionLosesItsOwn(t *testing.T) {
	onRig(t, 2, nil, func(r *rig) {
		r.addAction(1, "a", r.free)
		r.addAction(2, "b", r.free)
		r.lineNamed(names.Actions, "").others = []place{{}}
		r.start(names.Actions, 1)
		r.expectNone(names.Actions, "with both places taken")
		time.Sleep(time.Minute)
		r.start(names.Actions, 2)
	})
}

func TestRuleGivesItsHooksALineThatTakesTurnsWithTheMainOne(t *testing.T) {
	onRig(t, 1, jobs.Rules[int]{{Name: "mail_*", Value: 2}}, func(r *rig) {
		for i, hook := range []string{"mail_a", "mail_b", "mail_c", "a", "b"} {
			r.addAction(uint64(i+1), hook, r.free)
		}
		r.finish(r.start(names.Actions, 4))
		r.start(names.Actions, 1)
		r.start(names.Actions, 5)
		r.start(names.Actions, 2)
		r.expectNone(names.Actions, "with both lines full")
	})
}

func TestEventsOfOneHookAndAllUpdatesRunSingly(t *testing.T) {
	onRig(t, 1, nil, func(r *rig) {
		for i, hook := range []string{"a", "a", "wp_version_check", "wp_update_plugins", "b"} {
			r.addEvent(uint64(i+1), hook, r.free)
		}
		startSlow := func(id uint64) *source.Offer {
			defer time.Sleep(cronLockTimeout)
			return r.start(names.Cron, id)
		}
		first, update, plain := startSlow(1), startSlow(3), startSlow(5)
		r.expectNone(names.Cron, "beside its like")
		if !update.InstallsUpdates || update.Terms.(*hookjob.Terms).Timeout != 0 || plain.InstallsUpdates {
			r.Errorf("the update is %+v, and the other %+v", update, plain)
		}
		r.finish(first)
		r.start(names.Cron, 2)
	})
}

func TestEventStartsOnlyBesideOneThatIsTakingLong(t *testing.T) {
	onRig(t, 1, nil, func(r *rig) {
		for i, hook := range []string{"a", "b", "c", "d"} {
			r.addEvent(uint64(i+1), hook, r.free)
		}
		first := r.start(names.Cron, 1)
		r.expectNone(names.Cron, "beside one that has just begun")
		r.finish(first)
		r.start(names.Cron, 2)
		time.Sleep(cronLockTimeout - time.Second)
		r.expectNone(names.Cron, "while wp-cron.php would still hold its lock")
		time.Sleep(time.Second)
		l := r.lineNamed(names.Cron, "")
		l.others = []place{{3, "c", l.firstSeen(time.Now(), 3)}}
		r.expectNone(names.Cron, "beside one that another pool has just begun")
		time.Sleep(cronLockTimeout)
		l.others = []place{{3, "c", l.firstSeen(time.Now(), 3)}}
		r.start(names.Cron, 4)
	})
}

func TestHeldActionKeepsOnlyALineWithOnePlaceWaiting(t *testing.T) {
	for _, places := range []int{1, 2} {
		onRig(t, places, nil, func(r *rig) {
			r.addAction(1, "a", r.newHold())
			r.addAction(2, "b", r.free)
			if places == 1 {
				r.expectNone(names.Actions, "ahead of an older one that is held")
			} else {
				r.finish(r.start(names.Actions, 2))
			}
			r.sawAllAt = time.Now()
			if !r.Holds(time.Now()) || r.Exhausted(time.Now(), time.Time{}) {
				r.Error("a flush would leave the held action")
			}
			time.Sleep(holds.Longest)
			r.start(names.Actions, 1)
		})
	}
}

func TestActionThatCannotBeginIsTriedThriceAndThenPassedOver(t *testing.T) {
	onRig(t, 1, nil, func(r *rig) {
		r.addAction(1, "a", r.free)
		r.addAction(2, "a", r.free)
		for try := 1; try <= maxTries; try++ {
			offer := r.start(names.Actions, 1)
			isAlone := len(offer.IDs) == 1
			if offer.Terms.(*hookjob.Terms).LastTry != (try == maxTries) || isAlone != (try > 1) {
				r.Fatalf("try %d names %v, and is the last: %t", try, offer.IDs, offer.Terms.(*hookjob.Terms).LastTry)
			}
			r.failBeforeBeginning(offer)
			if try < maxTries {
				r.expectNone(names.Actions, "between two tries")
				time.Sleep(betweenTries)
			}
		}
		r.finish(r.start(names.Actions, 2))
		r.expectNone(names.Actions, "while it is set aside")
		time.Sleep(setAside)
		r.start(names.Actions, 1)
		if r.doubts != 1 {
			r.Errorf("the site was doubted %d times", r.doubts)
		}
	})
}

func TestLineWhoseOffersAreDeclinedWaitsTwiceAsLongEachTime(t *testing.T) {
	onRig(t, 1, nil, func(r *rig) {
		r.addAction(1, "a", r.free)
		for wait := firstDeclinePause; wait < longestDeclinePause; wait *= 2 {
			r.resolve(r.Take(time.Now(), names.Actions), source.Declined{})
			time.Sleep(wait - time.Nanosecond)
			r.expectNone(names.Actions, "during the pause")
			time.Sleep(time.Nanosecond)
		}
		r.start(names.Actions, 1)
	})
}

func TestWhateverBecomesOfTheOffersNoLineExceedsItsPlacesAndEachActionRunsOnce(t *testing.T) {
	const count = 40
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		places := 1 + random.IntN(3)
		onRig(t, places, nil, func(r *rig) {
			r.SetPlan(Plan{Actions: ByKey, Places: places})
			for id := range uint64(count) {
				r.addAction(id+1, []string{"a", "b"}[random.IntN(2)], []*holds.Hold{r.free, r.free, r.newHold()}[random.IntN(3)])
			}
			var open []*source.Offer
			var ran []uint64
			for deadline := time.Now().Add(time.Hour); len(ran) < count && time.Now().Before(deadline); {
				time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
				if offer := r.Take(time.Now(), names.Actions); offer != nil {
					open = append(open, offer)
				}
				if holding := slices.DeleteFunc(slices.Clone(open), func(offer *source.Offer) bool { return !offer.State().HoldsPlace() }); len(holding) > places {
					r.Fatalf("seed %d: %d offers have %d places", seed, len(holding), places)
				}
				if len(open) > 0 {
					ran = append(ran, r.advance(open[random.IntN(len(open))], random)...)
					open = slices.DeleteFunc(open, func(offer *source.Offer) bool { return offer.State() == source.Closed })
				}
			}
			if distinct := slices.Compact(slices.Sorted(slices.Values(ran))); len(distinct) != count || (places == 1 && !slices.IsSorted(ran)) {
				r.Fatalf("seed %d: with %d places, these ran: %v", seed, places, ran)
			}
		})
	}
}

// advance takes an offer one step further, and returns the action that this has claimed, if any.
func (r *rig) advance(offer *source.Offer, random *rand.Rand) (claimed []uint64) {
	switch offer.State() {
	case source.Offered:
		if random.IntN(3) > 0 {
			r.resolve(offer, source.Claimed{Job: jobOf(offer)})
			return offer.IDs[:1]
		}
		r.resolve(offer, []source.Event{source.Overdue{}, source.Declined{}, source.Deferred{Deferral: &jobs.Deferral{}}}[random.IntN(3)])
	case source.TakenBack:
		r.resolve(offer, source.Withdrawn{})
	case source.Running:
		r.resolve(offer, source.Returned{})
	default:
		r.resolve(offer, source.Settled{})
	}
	return nil
}
