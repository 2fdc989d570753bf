package traffic

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

var (
	visit      = process{PID: 1, Boot: 10 * time.Second}
	wpCron     = process{PID: 2, Boot: 10 * time.Second}
	freshPool  = process{PID: 3, Boot: 21 * time.Second, InPool: true}
	laterPool  = process{PID: 4, Boot: 31 * time.Second, InPool: true}
	oldPool    = process{PID: 5, Boot: 5 * time.Second, InPool: true}
	eventHook  = "soak_event_0@1"
	actionHook = "soak_action@1"
)

func at(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// requestOf stores the jobs at second 11, and ends at 20.
func requestOf(name, hook string, jobs ...string) []entry {
	ledger := []entry{{What: requested, Work: name, Job: name, At: at(10), process: visit}, {What: ended, Work: name, At: at(20), process: visit}}
	for _, job := range jobs {
		ledger = append(ledger, entry{What: stored, Work: name, Job: job, Hook: hook, At: at(11), process: visit})
	}
	return ledger
}

// runOf takes a second, and stores those events.
func runOf(job, hook string, in process, start float64, events ...string) []entry {
	work := fmt.Sprint(job, "#", start)
	ledger := []entry{{What: started, Work: work, Job: job, Hook: hook, At: at(start), process: in}, {What: ended, Work: work, At: at(start + 1), process: in}}
	for _, name := range events {
		ledger = append(ledger, entry{What: stored, Work: work, Job: name, Hook: eventHook, At: at(start + 0.5), process: in})
	}
	return ledger
}

// writeOf is a write of the cron option, with those events in it.
func writeOf(events string, in process, when float64) []entry {
	return []entry{{What: wrote, Copy: events, At: at(when), process: in}}
}

// sound has an action and a recurrence that were run as they should be.
func sound(more ...[]entry) []entry {
	return slices.Concat(append(more,
		requestOf("order", actionHook, "action"), runOf("action", actionHook, freshPool, 22), runOf("recurring-1", "soak_recurring@1", oldPool, 6))...)
}

func judged(r runner, ledger []entry) *outcome {
	return &outcome{setup: setup{runner: r}, tally: count(ledger, r != ownRunners), hasActions: true}
}

func failures(o, stock *outcome) (names []string) {
	for _, c := range o.checks(stock) {
		if len(c.Breaches) > 0 {
			names = append(names, c.Name)
		}
	}
	return names
}

func TestEachCheckFailsOnItsOwnBreach(t *testing.T) {
	const (
		twice, early, stale = "no job ran again because of the pool", "no job started early", "no job ran in a stale process"
		lostOfPool          = "no event that the pool's processes scheduled was lost"
		afterWeb            = "no job ran again after the site's own runner"
		lostOnTheWeb        = "no event was lost between two web requests"
	)
	one := requestOf("visit", eventHook, "a")
	afterWPCron := slices.Concat(one, runOf("a", eventHook, wpCron, 12), runOf("a", eventHook, freshPool, 24))
	having := func(change func(*entry), run []entry) []entry {
		change(&run[0])
		return run
	}
	cancel := func(what string, when float64) []entry {
		return []entry{{What: what, Job: map[string]string{cancelled: "a"}[what], Hook: eventHook, At: at(when), process: visit}}
	}
	for name, c := range map[string]struct {
		ledger []entry
		want   []string
	}{
		"after its request, in a fresh process": {sound(one, runOf("a", eventHook, freshPool, 22)), nil},
		"twice in the pool":                     {sound(one, runOf("a", eventHook, freshPool, 22), runOf("a", eventHook, freshPool, 24)), []string{twice}},
		"in the pool after wp-cron.php":         {sound(afterWPCron), []string{twice}},
		"after a request wrote it back":         {sound(afterWPCron, writeOf("b a", visit, 13)), []string{afterWeb}},
		"after a request wrote others back":     {sound(afterWPCron, writeOf("b aa", visit, 13)), []string{twice}},
		"after a write before wp-cron.php":      {sound(afterWPCron, writeOf("a", visit, 9)), []string{twice}},
		"after wp-cron.php's own write":         {sound(afterWPCron, writeOf("a", wpCron, 11)), []string{twice}},
		"written back after the pool":           {sound(one, runOf("a", eventHook, freshPool, 22), writeOf("a", visit, 23), runOf("a", eventHook, laterPool, 32)), []string{twice}},
		"twice in wp-cron.php":                  {sound(one, runOf("a", eventHook, wpCron, 12), runOf("a", eventHook, wpCron, 14)), []string{afterWeb}},
		"in wp-cron.php after the pool":         {sound(one, runOf("a", eventHook, freshPool, 22), runOf("a", eventHook, wpCron, 24)), []string{twice}},
		"one recurrence twice":                  {sound(runOf("recurring-1", "soak_recurring@1", freshPool, 22)), []string{twice}},
		"early in wp-cron.php":                  {sound(one, runOf("a", eventHook, wpCron, 12)), nil},
		"early in the pool":                     {sound(one, runOf("a", eventHook, oldPool, 19.999)), []string{early, stale}},
		"in time, in an old process":            {sound(one, runOf("a", eventHook, oldPool, 22)), []string{stale}},
		"it read nothing":                       {sound(one, having(func(e *entry) { e.ReadNothing = true }, runOf("a", eventHook, freshPool, 22))), []string{early}},
		"it lacks the setting":                  {sound(one, having(func(e *entry) { e.LacksSetting = true }, runOf("a", eventHook, freshPool, 22))), []string{stale}},
		"in the process that stored it":         {sound(runOf("a", eventHook, oldPool, 22, "b"), runOf("b", eventHook, oldPool, 23)), nil},
		"in a later process than its storer":    {sound(runOf("a", eventHook, oldPool, 22, "b"), runOf("b", eventHook, laterPool, 32)), nil},
		"in a process beside its storer":        {sound(runOf("a", eventHook, oldPool, 22, "b"), runOf("b", eventHook, freshPool, 24)), []string{stale}},
		"before the job that stored it ended":   {sound(runOf("a", eventHook, oldPool, 22, "b"), runOf("b", eventHook, freshPool, 22.9)), []string{early, stale}},
		"lost of the pool's":                    {sound(runOf("a", eventHook, oldPool, 22, "b")), []string{lostOfPool}},
		"lost of a request's":                   {sound(one), []string{lostOnTheWeb}},
		"lost of a job in wp-cron.php":          {sound(runOf("a", eventHook, wpCron, 22, "b")), []string{lostOnTheWeb}},
		"a lost action":                         {sound(requestOf("visit", actionHook, "a")), []string{"no action was lost"}},
		"cancelled":                             {sound(one, cancel(cancelled, 21)), nil},
		"cancelled, and run":                    {sound(one, cancel(cancelled, 21), runOf("a", eventHook, freshPool, 30)), nil},
		"its hook cleared after it was stored":  {sound(one, cancel(cleared, 12)), nil},
		"its hook cleared before":               {sound(one, cancel(cleared, 10)), []string{lostOnTheWeb}},
		"a job that never ended":                {sound(runOf("a", eventHook, freshPool, 22)[:1]), []string{"the run came to its end"}},
		"refused":                               {sound([]entry{{What: refused, Job: "a"}}), []string{"the runner ran its share"}},
		"the pool ran nothing": {
			slices.Concat(one, runOf("a", eventHook, wpCron, 22), runOf("recurring-1", "soak_recurring@1", wpCron, 6)), []string{"the runner ran its share"},
		},
	} {
		if got := failures(judged(poolAndCompanion, c.ledger), nil); !slices.Equal(got, c.want) {
			t.Errorf("%s: the failed checks are %q, want %q", name, got, c.want)
		}
	}
}

func TestARunThatBreaksOffOrEndsASeriesFails(t *testing.T) {
	broken, ended := judged(poolAlone, sound()), judged(poolAlone, sound())
	broken.err, ended.endedSeries = errors.New("the pool does not stop"), []string{"no next run"}
	for _, o := range []*outcome{broken, ended, {err: errors.New("no companion")}} {
		if got := failures(o, nil); len(got) != 1 {
			t.Errorf("the failed checks are %q, want one", got)
		}
	}
}

func TestACancelThatRacesAStartIsNotCounted(t *testing.T) {
	for start, want := range map[float64]int{22: 0, 23.5: 0, 25: 1} {
		ledger := sound(requestOf("visit", eventHook, "a"), []entry{{What: cancelled, Job: "a", At: at(23)}}, runOf("a", eventHook, freshPool, start))
		if got := len(count(ledger, true).cancelledButRan); got != want {
			t.Errorf("a start at %v after a cancel at 23 counts %d times, want %d", start, got, want)
		}
	}
}

func TestStocksEarlyStartsAreCountedButFailNothing(t *testing.T) {
	o := judged(ownRunners, slices.Concat(requestOf("visit", eventHook, "a", "lost"), runOf("a", eventHook, wpCron, 12), runOf("r", "soak_recurring@1", wpCron, 6)))
	o.hasActions = false
	if got := failures(o, nil); len(o.early) != 1 || len(o.lostOfRequests) != 1 || len(got) > 0 {
		t.Errorf("%d early, %d lost, and the failed checks are %q", len(o.early), len(o.lostOfRequests), got)
	}
}

// losing has each of 700 requests lose all its events with that chance.
func losing(random *rand.Rand, chance float64) *outcome {
	var lost [][]entry
	for i := range 700 {
		if name := fmt.Sprint("visit", i); random.Float64() < chance {
			lost = append(lost, requestOf(name, eventHook, []string{name + "a", name + "b", name + "c", name + "d"}[:1+i%4]...))
		}
	}
	return judged(poolAlone, sound(lost...))
}

func TestLossAgainstStockAllowsForChanceOnly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		if got := failures(losing(random, 0.3), losing(random, 0.3)); len(got) > 0 {
			t.Fatalf("an equal loss has failed %q", got)
		}
	}
	if got := failures(losing(random, 0.6), losing(random, 0.3)); len(got) != 1 {
		t.Errorf("twice the loss has failed %q, want one check", got)
	}
}

func TestRepeatsAfterTheOwnRunnerMayNotPassStocks(t *testing.T) {
	once := sound(requestOf("visit", eventHook, "a"), runOf("a", eventHook, wpCron, 12))
	again := judged(poolAlone, slices.Concat(once, writeOf("a", visit, 13), runOf("a", eventHook, freshPool, 24)))
	if asOften, moreOften := failures(again, again), failures(again, judged(ownRunners, once)); len(asOften) != 0 || len(moreOften) != 1 {
		t.Errorf("as many as stock's have failed %q, and more %q", asOften, moreOften)
	}
}

func TestASeedGivesOneLoadWithEveryKindOfStep(t *testing.T) {
	plan := func() []request {
		return planner{rand.New(rand.NewPCG(7, 5)), []string{event, action}}.plan(1, []string{"/"})
	}
	if !reflect.DeepEqual(plan(), plan()) {
		t.Error("two plans of one seed differ")
	}
	var kinds []string
	for _, r := range plan() {
		for _, s := range r.Steps {
			kinds = append(kinds, s.Do)
		}
	}
	for _, kind := range []string{event, action, cancellable, runNow, "setting", "flush", "wp_unschedule_event", "wp_clear_scheduled_hook", "wp_unschedule_hook"} {
		if !slices.Contains(kinds, kind) {
			t.Errorf("the shortest plan lacks %q", kind)
		}
	}
}
