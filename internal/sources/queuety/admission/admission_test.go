package admission

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/handlers"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

const mb = 1 << 20

var start = time.Unix(1e9, 0)

// newGate has counted that others run nothing. It logs to the builder.
func newGate(config Config) (*Gate, *strings.Builder) {
	var logged strings.Builder
	config.Log, config.MaxMemory, config.ProfileWindow, config.ProfileTTL = slog.New(slog.NewTextHandler(&logged, nil)), 1<<30, time.Hour, time.Hour
	g := New(config)
	g.SetOthers(nil, true)
	return g, &logged
}

// decide plans the jobs in order, and records that.
func decide(g *Gate, now time.Time, rate jobtable.RateOrigin, candidates ...jobs.Candidate) (verdicts []Verdict) {
	plan := g.Plan(now)
	for i := range candidates {
		verdicts = append(verdicts, plan.Admit(&candidates[i], rate).Verdict)
	}
	g.Record(plan)
	return verdicts
}

func expect(t *testing.T, what string, got []Verdict, want ...Verdict) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: the verdicts are %v, want %v", what, got, want)
	}
}

// learn gives the handler a profile, as the backlog does.
func learn(g *Gate, name string, profile jobs.Profile) {
	g.Expect(start, name)
	g.NextProfile(false)
	g.SetProfile(start, handlers.Handler{Name: name, Kind: handlers.PHP}, profile)
}

func randomJobs(random *rand.Rand, count int) []jobs.Candidate {
	list := make([]jobs.Candidate, count)
	for i := range list {
		list[i] = jobs.Candidate{
			ID: uint64(i + 1), Queue: []string{"mail", "Mail", "images"}[random.IntN(3)], Handler: "send",
			Group: []string{"", "api", "API", "smtp"}[random.IntN(4)], GroupLimit: random.Int64N(4), Cost: random.Int64N(8),
		}
	}
	return list
}

func TestPlanKeepsEveryLimitAndHoldsNothingWithoutCause(t *testing.T) {
	const mailBudget, apiBudget = 12, 6
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		g, _ := newGate(Config{Budgets: jobs.Budgets{Queue: map[string]int64{"mail": mailBudget}, Group: map[string]int64{"api": apiBudget}}})
		running := randomJobs(random, 4)
		g.SetOthers(running[:2], true)
		g.Issue(running[2], jobtable.RateUnread)
		g.Issue(running[3], jobtable.RateUnread)

		plan, heldFor := g.Plan(start), map[jobs.Reason]bool{}
		for _, job := range randomJobs(random, 30) {
			var inGroup, groupCost, queueCost int64
			for _, other := range append(running, job) {
				if strings.EqualFold(other.Group, job.Group) {
					inGroup, groupCost = inGroup+1, groupCost+other.Cost
				}
				if strings.EqualFold(other.Queue, job.Queue) {
					queueCost += other.Cost
				}
			}
			onAPI, onMail := job.Cost > 0 && strings.EqualFold(job.Group, "api"), job.Cost > 0 && strings.EqualFold(job.Queue, "mail")
			// A budget that has held one job is reserved for it, against all that come later.
			causes := map[jobs.Reason]bool{
				jobs.OverBudget:  onAPI && job.Cost > apiBudget,
				jobs.GroupFull:   job.Group != "" && job.GroupLimit > 0 && inGroup > job.GroupLimit,
				jobs.GroupBudget: onAPI && (groupCost > apiBudget || heldFor[jobs.GroupBudget]),
				jobs.QueueBudget: onMail && (queueCost > mailBudget || heldFor[jobs.QueueBudget]),
			}
			decision := plan.Admit(&job, jobtable.RateUnread)
			mustWait := slices.Contains(slices.Collect(maps.Values(causes)), true)
			switch {
			case decision.Verdict == Start && !mustWait:
				// A job that is under no limit counts towards those of others only once it has been offered.
				if g.Limited(&job) {
					running = append(running, job)
				}
			case decision.Verdict == Hold && causes[decision.Reason] && decision.Filter.Matches(&job, jobtable.RateUnread):
				heldFor[decision.Reason] = true
			default:
				t.Fatalf("seed %d: %+v gets %+v beside %+v", seed, job, decision, running)
			}
		}
	}
}

// The backlog stops reading the jobs that a hold's filter picks out, so none of them may be able to start.
func TestFilterOfAHoldPicksOutOnlyJobsThatAreHeld(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		g, _ := newGate(Config{Budgets: jobs.Budgets{Queue: map[string]int64{"mail": 12}, Group: map[string]int64{"api": 6}}})
		plan, filtersOfQueue := g.Plan(start), map[string][]jobtable.Filter{}
		for _, job := range randomJobs(random, 60) {
			decision, queue := plan.Admit(&job, jobtable.RateUnread), jobs.Fold(job.Queue)
			if decision.Verdict == Hold {
				filtersOfQueue[queue] = append(filtersOfQueue[queue], decision.Filter)
				continue
			}
			for _, filter := range filtersOfQueue[queue] {
				if filter.Matches(&job, jobtable.RateUnread) {
					t.Fatalf("seed %d: %+v starts, though %+v picks it out", seed, job, filter)
				}
			}
		}
	}
}

func TestLimitedJobWaitsUntilOthersHaveBeenCounted(t *testing.T) {
	g, _ := newGate(Config{})
	g.SetOthers(nil, false)
	expect(t, "uncounted", decide(g, start, jobtable.RateUnread, jobs.Candidate{}, jobs.Candidate{Group: "api", GroupLimit: 1}), Start, AwaitCount)
}

func TestPlanChangesNothingUntilItIsRecorded(t *testing.T) {
	g, logged := newGate(Config{UseProfiles: true})
	candidates := []jobs.Candidate{{Handler: "step", WorkflowID: 1}, {Handler: "send"}}
	plan := g.Plan(start)
	for i := range candidates {
		plan.Admit(&candidates[i], jobtable.RateUnread)
	}
	if handler, wanted := g.NextProfile(true); wanted || logged.Len() > 0 {
		t.Fatalf("the plan alone has asked for the profile of %q, or logged %q", handler, logged)
	}
	g.Record(plan)
	expect(t, "again", decide(g, start, jobtable.RateUnread, candidates...), Hold, AwaitProfile)
	if handler, _ := g.NextProfile(true); handler != "send" || strings.Count(logged.String(), "has no site") != 1 {
		t.Fatalf("it has asked for the profile of %q, and logged %q", handler, logged)
	}
}

func TestJobWaitsBrieflyForItsHandlersFirstProfile(t *testing.T) {
	g, _ := newGate(Config{UseProfiles: true})
	job := jobs.Candidate{Handler: "send"}
	expect(t, "at first", decide(g, start, jobtable.RateUnread, job), AwaitProfile)
	expect(t, "while it is read", decide(g, start.Add(firstReadTimeout-1), jobtable.RateUnread, job), AwaitProfile)
	expect(t, "when that takes too long", decide(g, start.Add(firstReadTimeout), jobtable.RateUnread, job), Start)
}

func TestRateLimitHoldsItsJobsAndThenLetsThemThroughSingly(t *testing.T) {
	g, _ := newGate(Config{})
	job, other := jobs.Candidate{ID: 1, Handler: "Send"}, jobs.Candidate{ID: 2, Handler: "resize"}
	g.Deferred(start, &jobs.Deferral{Job: job, Reason: jobs.RateLimited, Wait: time.Second}, 0)
	expect(t, "before it is known whose limit it was", decide(g, start, jobtable.RateUnread, job, other), AwaitRateOrigin, Start)

	g.Attribute(map[uint64]jobtable.RateOrigin{1: jobtable.RateOfHandler})
	expect(t, "during the wait", decide(g, start, jobtable.RateUnread, job, jobs.Candidate{Handler: "send"}, other), Hold, Hold, Start)
	after := start.Add(time.Second)
	expect(t, "after it", decide(g, after, jobtable.RateUnread, job, job), Start, Hold)
	ticket := g.Issue(job, jobtable.RateUnread)
	expect(t, "while one is on offer", decide(g, after, jobtable.RateUnread, job), Hold)
	g.Confirm(ticket, job)
	expect(t, "once that is claimed", decide(g, after, jobtable.RateUnread, job, job), Start, Hold)
	expect(t, "long after", decide(g, after.Add(time.Minute+1), jobtable.RateUnread, job, job), Start, Start)
}

func TestRateLimitOfAPayloadSparesTheHandlersOtherJobs(t *testing.T) {
	g, _ := newGate(Config{})
	job := jobs.Candidate{ID: 1, Handler: "send"}
	g.Deferred(start, &jobs.Deferral{Job: job, Reason: jobs.RateLimited, Wait: time.Hour}, 0)
	g.Attribute(map[uint64]jobtable.RateOrigin{1: jobtable.RateOfPayload})
	for origin, want := range map[jobtable.RateOrigin]Verdict{jobtable.RateOfPayload: Hold, jobtable.RateOfHandler: Start, jobtable.RateUnread: AwaitRateOrigin} {
		expect(t, fmt.Sprint("origin ", origin), decide(g, start, origin, job), want)
	}
}

func TestMemoryHoldsLargeJobsButNeverTheOnlyOneNorForGood(t *testing.T) {
	g, _ := newGate(Config{UseProfiles: true})
	g.SetChild(&wire.Ready{Memory: wire.Memory{PHP: 40 * mb}})
	learn(g, "large", jobs.Profile{PeakBytes: 140 * mb})
	learn(g, "small", jobs.Profile{PeakBytes: 50 * mb})
	large, small := jobs.Candidate{Handler: "large"}, jobs.Candidate{Handler: "small"}
	g.SetRoom(20*mb, true, nil)
	expect(t, "alone", decide(g, start, jobtable.RateUnread, large), Start)
	expect(t, "beside others", decide(g, start, jobtable.RateUnread, small, large, small, small), Start, Hold, Start, Hold)

	ticket := g.Issue(large, jobtable.RateUnread)
	g.SetRoom(150*mb, true, nil)
	expect(t, "beside one that has yet to grow", decide(g, start, jobtable.RateUnread, large), Hold)
	expect(t, "still", decide(g, start.Add(starveAfter), jobtable.RateUnread, large), Hold)
	expect(t, "after long", decide(g, start.Add(starveAfter+time.Second), jobtable.RateUnread, large), HoldAll)
	g.SetRoom(100*mb, true, map[*Ticket]int64{ticket: 100 * mb})
	expect(t, "beside one that has grown", decide(g, start, jobtable.RateUnread, large), Start)
	g.SetRoom(-1, true, nil)
	expect(t, "with no room at all", decide(g, start, jobtable.RateUnread, small), HoldAll)
}

func TestJobStandsInOnlyForOneThatNeedsAsMuch(t *testing.T) {
	g, _ := newGate(Config{UseProfiles: true, MemoryHeadroom: 16 * mb})
	for name, peak := range map[string]int64{"offered": 10 * mb, "alike": 26 * mb, "larger": 27 * mb} {
		learn(g, name, jobs.Profile{PeakBytes: peak})
	}
	ticket := g.Issue(jobs.Candidate{Handler: "offered"}, jobtable.RateUnread)
	for job, want := range map[jobs.Candidate]bool{
		{Handler: "alike"}: true, {Handler: "larger"}: false, {Handler: "never seen"}: false,
		{Handler: "offered", Group: "api", GroupLimit: 1}: false, {Handler: "offered", BatchID: 1}: false,
	} {
		if g.MayStandIn(ticket, &job) != want {
			t.Errorf("%+v may stand in: want %v", job, want)
		}
	}
}

func TestPeakThatIsObservedBeforeTheFirstReadLeavesOutTheSite(t *testing.T) {
	g, _ := newGate(Config{UseProfiles: true})
	g.SetChild(&wire.Ready{Memory: wire.Memory{PHP: 40 * mb}})
	job := jobs.Candidate{Handler: "send"}
	g.Expect(start, job.Handler)
	g.Observe(start, &jobs.Finished{Job: job, PeakKB: 50 << 10})
	if need := g.Issue(job, jobtable.RateUnread).Need; need != 10*mb {
		t.Errorf("it needs %d", need)
	}
}

func TestPeakIsKeptForItsWindowThoughLaterReadsMissIt(t *testing.T) {
	g, _ := newGate(Config{UseProfiles: true})
	learn(g, "send", jobs.Profile{PeakBytes: 10 * mb})
	job := jobs.Candidate{Handler: "send"}
	g.Observe(start, &jobs.Finished{Job: job, PeakKB: 90 << 10})
	for _, read := range []struct {
		after time.Duration
		need  int64
	}{{time.Hour, 90 * mb}, {time.Hour + 1, 10 * mb}} {
		g.SetProfile(start.Add(read.after), handlers.Handler{Name: "send"}, jobs.Profile{PeakBytes: 10 * mb})
		if need := g.Issue(job, jobtable.RateUnread).Need; need != read.need {
			t.Errorf("after %s it needs %d, want %d", read.after, need, read.need)
		}
	}
}

func TestSingleJobIsLeftIfItWouldNotFinishInTime(t *testing.T) {
	g, _ := newGate(Config{UseProfiles: true, OneJob: true, FinishBy: start.Add(time.Minute)})
	learn(g, "send", jobs.Profile{MeanDuration: 50 * time.Second})
	job := jobs.Candidate{Handler: "send"}
	expect(t, "with time", decide(g, start.Add(10*time.Second), jobtable.RateUnread, job), Start)
	expect(t, "without", decide(g, start.Add(11*time.Second), jobtable.RateUnread, job), Hold)
}

func TestUnknownHandlerIsGivenUpOnlyIfNoPoolTakesItsJobs(t *testing.T) {
	for name, c := range map[string]struct {
		firstAt       func(try int) uint64
		wantGivenUpAt time.Duration
	}{
		"none is taken":              {func(int) uint64 { return 1 }, 5 * time.Minute},
		"two queues take turns":      {func(try int) uint64 { return uint64(try % 2) }, 5 * time.Minute},
		"another pool works on them": {func(try int) uint64 { return uint64(try) }, time.Hour},
	} {
		g, _ := newGate(Config{HandlerWait: 5 * time.Minute})
		now, tries := start, 0
		for ; g.GivenUp(now) == nil && now.Sub(start) < time.Hour; tries++ {
			now = now.Add(g.noteUnknown(now, &jobs.Candidate{ID: c.firstAt(tries), Handler: "new"}))
		}
		if late := now.Sub(start) - c.wantGivenUpAt; late < 0 || late > time.Minute || tries > 140 {
			t.Errorf("%s: it ends after %s and %d tries", name, now.Sub(start), tries)
		}
		if still := g.GivenUp(now.Add(time.Hour)); still != nil {
			t.Errorf("%s: %v stays given up", name, still)
		}
	}
}
