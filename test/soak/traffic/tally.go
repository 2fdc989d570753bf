package traffic

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// cancelRace is how long after its cancel an event may start and still have been taken before it.
const cancelRace = time.Second

// tally is what a ledger shows. Each list has a description of each job that it counts.
type tally struct {
	jobs, refusals int
	// runs and poolRuns count by whether they are of actions.
	runs, poolRuns map[bool]int
	recurrences    int

	twice, early, stale, cancelledButRan []string
	// twiceAfterWeb is the jobs that the web server alone has made run again. All other repeats are in twice.
	twiceAfterWeb []string
	unfinished    []string
	// runningJobs is how many of unfinished are not of the recurring event, which never rests.
	runningJobs int
	// Lost events go by what stored them: a pool's process, a request, or a job in the web server.
	lostOfPool, lostOfRequests, lostOfWebJobs, lostActions []string
	// lossByRequest counts lostOfRequests for each request.
	lossByRequest map[string]int
}

// history is a ledger by its subjects.
type history struct {
	stores, writes []entry
	starts         map[string][]entry // by job
	begins, ends   map[string]entry   // by work
	cancels        map[string]entry   // by job, the first
	lastHookClears map[string]time.Duration
}

func newHistory(ledger []entry) history {
	h := history{
		starts: map[string][]entry{}, begins: map[string]entry{}, ends: map[string]entry{},
		cancels: map[string]entry{}, lastHookClears: map[string]time.Duration{},
	}
	for _, e := range slices.SortedStableFunc(slices.Values(ledger), func(a, b entry) int { return cmp.Compare(a.At, b.At) }) {
		switch e.What {
		case stored, refused:
			h.stores = append(h.stores, e)
		case started:
			h.starts[e.Job], h.begins[e.Work] = append(h.starts[e.Job], e), e
		case requested:
			h.begins[e.Work] = e
		case ended:
			h.ends[e.Work] = e
		case cancelled:
			h.cancels[e.Job] = cmp.Or(h.cancels[e.Job], e)
		case cleared:
			h.lastHookClears[e.Hook] = e.At
		case wrote:
			h.writes = append(h.writes, e)
		}
	}
	return h
}

// isTheWebServersRepeat reports whether the site's own runner had the first run, and then either it ran the job again, or a
// request wrote back a copy of the cron option that had the job. No pool can tell that from a job that has not run.
func (h history) isTheWebServersRepeat(first, again entry) bool {
	bringsItBack := func(write entry) bool {
		isBetween := first.Boot < write.At && write.Boot < again.At
		return isBetween && write.process != first.process && slices.Contains(strings.Fields(write.Copy), first.Job)
	}
	return !first.InPool && (!again.InPool || slices.ContainsFunc(h.writes, bringsItBack))
}

// count judges the starts of the pool's runs only, if there is a pool: it does not decide when wp-cron.php starts a job.
func count(ledger []entry, hasPool bool) tally {
	h := newHistory(ledger)
	t := tally{runs: map[bool]int{}, poolRuns: map[bool]int{}, lossByRequest: map[string]int{}}
	for _, starts := range h.starts {
		t.addRuns(h, starts)
	}
	for _, store := range h.stores {
		t.addJob(h, store)
		t.addStarts(h, store, slices.DeleteFunc(slices.Clone(h.starts[store.Job]), func(e entry) bool { return e.InPool != hasPool }))
	}
	for work, begin := range h.begins {
		if _, hasEnded := h.ends[work]; !hasEnded {
			t.unfinished = append(t.unfinished, describe(work, begin))
			if !begin.isRecurring() {
				t.runningJobs++
			}
		}
	}
	return t
}

func (t *tally) addRuns(h history, starts []entry) {
	for _, start := range starts {
		t.runs[start.isAction()]++
		if start.InPool {
			t.poolRuns[start.isAction()]++
		}
	}
	if starts[0].isRecurring() {
		t.recurrences++
	}
	areAllTheWebServers := true
	for i, again := range starts[1:] {
		areAllTheWebServers = areAllTheWebServers && h.isTheWebServersRepeat(starts[i], again)
	}
	switch {
	case len(starts) == 1:
	case areAllTheWebServers:
		t.twiceAfterWeb = append(t.twiceAfterWeb, describe(starts[0].Job, starts...))
	default:
		t.twice = append(t.twice, describe(starts[0].Job, starts...))
	}
}

func (t *tally) addJob(h history, store entry) {
	if store.What == refused {
		t.refusals++
		return
	}
	t.jobs++
	starts := h.starts[store.Job]
	cancel, isCancelled := h.cancels[store.Job]
	if isCancelled && len(starts) > 0 && starts[len(starts)-1].At > cancel.At+cancelRace {
		t.cancelledButRan = append(t.cancelledButRan, describe(store.Job, cancel, starts[len(starts)-1]))
	}
	// A request that clears a hook may remove an event that it did not know of.
	mayBeCleared := store.At <= h.lastHookClears[store.Hook]
	if len(starts) > 0 || isCancelled || mayBeCleared {
		return
	}
	loss := describe(store.Job, store)
	switch storer := h.begins[store.Work]; {
	case store.isAction():
		t.lostActions = append(t.lostActions, loss)
	case store.InPool:
		t.lostOfPool = append(t.lostOfPool, loss)
	case storer.What == requested:
		t.lostOfRequests = append(t.lostOfRequests, loss)
		t.lossByRequest[storer.Job]++
	default:
		t.lostOfWebJobs = append(t.lostOfWebJobs, loss)
	}
}

// addStarts goes by the clock, and also by what each run has read.
func (t *tally) addStarts(h history, store entry, starts []entry) {
	end, hasEnded := h.ends[store.Work]
	if !hasEnded {
		return // it counts as unfinished
	}
	isEarly := func(start entry) bool { return start.At < end.At || start.ReadNothing }
	isStale := func(start entry) bool {
		return start.process != store.process && (start.Boot < end.At || start.LacksSetting)
	}
	if i := slices.IndexFunc(starts, isEarly); i >= 0 {
		t.early = append(t.early, describe(store.Job, store, end, starts[i]))
	}
	if i := slices.IndexFunc(starts, isStale); i >= 0 {
		t.stale = append(t.stale, describe(store.Job, store, end, starts[i]))
	}
}

func describe(subject string, entries ...entry) string {
	var text strings.Builder
	text.WriteString(subject)
	for _, e := range entries {
		fmt.Fprint(&text, "\n", e)
	}
	return text.String()
}
