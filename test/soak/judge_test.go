package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/store"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

const (
	worker, runner, parent = 7, 8, 9
	goJob, phpJob          = 2, 10
	member, then           = "batch1.member0", "batch1.then"
)

func at(seconds int) time.Time { return time.Unix(1e9+int64(seconds), 0) }

func (r *record) ran(job uint64, second int, events ...string) {
	for _, event := range events {
		r.ledger = append(r.ledger, script.Entry{Event: event, Job: job, PID: worker, Parent: parent, Pool: "1.1", At: at(second)})
	}
}

func (r *record) ranInPHP(part string, second int, events ...string) {
	for _, event := range events {
		r.ledger = append(r.ledger, script.Entry{
			Event: event, Job: phpJob, Part: part, PID: runner, Parent: worker, Pool: "1.1", At: at(second), IdleSince: at(second - 10),
		})
	}
}

func (r *record) forget(unwanted func(script.Entry) bool) {
	r.ledger = slices.DeleteFunc(r.ledger, unwanted)
}

// soundRecord has a job that fails once, one that depends on it, and a batch of one. All run at second 20.
func soundRecord() *record {
	r := new(newRecord())
	r.plans = map[uint64]plan{1: {completed, 0, at(10)}, goJob: {completed, 1, at(10)}}
	r.jobs = map[uint64]*row{
		1:      {status: completed, attempts: 2, claimedBy: []string{"1.1", "1.1"}},
		goJob:  {status: completed, attempts: 1, claimedBy: []string{"1.1"}},
		phpJob: {status: completed, attempts: 1, claimedBy: []string{"1.1"}},
	}
	r.ran(1, 19, script.Started, script.Faulted, script.Started, script.Ended)
	r.ran(goJob, 20, script.Started, script.Ended)

	r.parts = map[string]part{member: {}, then: {Callback: true, after: []string{member}}}
	r.wanted["batch1"], r.outcomes["batch1"] = "finished", "finished"
	r.ranInPHP(member, 20, script.Started, script.Ended)
	r.ranInPHP(then, 20, script.Started, script.Ended)
	return r
}

type change func(*record)

func all(changes ...change) change {
	return func(r *record) {
		for _, change := range changes {
			change(r)
		}
	}
}

func met(what effect, from, to int, pools string) change {
	return func(r *record) {
		r.faults = append(r.faults, fault{kind: "a fault", effect: what, began: at(from), ended: at(to), pools: pools})
	}
}

func killed(pid int) change {
	return func(r *record) {
		r.faults = append(r.faults, fault{effect: kills, began: at(21), ended: at(21), pools: "1.1", killed: []int{pid}})
	}
}

func parentKilled(r *record) {
	r.faults = append(r.faults, fault{effect: orphans, began: at(21), ended: at(21), pools: "1.1", parent: parent})
}

func poolKilled(r *record) {
	r.faults = append(r.faults, fault{effect: kills, began: at(21), ended: at(21), pools: "1.1", parent: parent, killed: []int{worker}})
}

// asAnOrphan has the worker start its runs after its parent's death, when init has adopted it.
func asAnOrphan(r *record) {
	for i, e := range r.ledger {
		if e.PID == worker {
			r.ledger[i].Parent = 1
		}
	}
}

// again runs the Go job a second time, at second 50. Its first run had finished.
func again(r *record) {
	r.ran(goJob, 50, script.Started, script.Ended)
	r.jobs[goJob].claimedBy = append(r.jobs[goJob].claimedBy, "1.1")
}

// againElsewhere is again in another worker, after the first has gone on to a job that it did not finish.
func againElsewhere(r *record) {
	r.ran(3, 20, script.Started)
	again(r)
	r.ledger[len(r.ledger)-1].PID, r.ledger[len(r.ledger)-2].PID = 99, 99
}

// cutShort is again, after a first run that had not finished.
func cutShort(r *record) {
	r.forget(func(e script.Entry) bool { return e.Job == goJob && e.Event == script.Ended })
	again(r)
}

func againInPHP(part string) change {
	return func(r *record) { r.ranInPHP(part, 50, script.Started, script.Ended) }
}

func hasSchedule(owingAll schedule) change {
	owingAll.CatchUp = store.CatchUpAll
	return func(r *record) { r.schedules = append(r.schedules, &owingAll) }
}

func charged(job uint64) change { return func(r *record) { r.jobs[job].attempts++ } }

// claimed adds claims that left no run in the ledger.
func claimed(times int) change {
	return func(r *record) {
		r.jobs[goJob].claimedBy = append(r.jobs[goJob].claimedBy, slices.Repeat([]string{"2.1"}, times)...)
	}
}

func byTheParentsPHP(r *record) {
	for i, e := range r.ledger {
		if e.Part == then {
			r.ledger[i].Parent = parent
		}
	}
}

// cases names, for each change to a sound record, the one check that must fail, if any.
type cases map[string]struct {
	change change
	breach string
}

func (c cases) judge(t *testing.T) {
	for name, test := range c {
		r, failed := soundRecord(), 0
		test.change(r)
		for _, check := range r.checks() {
			want := test.breach != "" && strings.Contains(check.name, test.breach)
			if want != (len(check.breaches) > 0) {
				t.Errorf("%s: %q found %q", name, check.name, check.breaches)
			}
			if want {
				failed++
			}
		}
		if test.breach != "" && failed != 1 {
			t.Errorf("%s: %q names %d checks", name, test.breach, failed)
		}
	}
}

func TestEachCheckFailsAloneOnItsOwnBreach(t *testing.T) {
	cases{
		"nothing":              {all(), ""},
		"a stranded job":       {func(r *record) { r.jobs[goJob].status, r.jobs[goJob].attempts = "pending", 0 }, "ended as it should"},
		"a lost job":           {func(r *record) { delete(r.jobs, goJob) }, "ended as it should"},
		"a stranded step":      {func(r *record) { r.jobs[11] = &row{status: "processing"} }, "ended as it should"},
		"a job that never ran": {func(r *record) { r.forget(func(e script.Entry) bool { return e.Job == goJob }) }, "ran to its end"},
		"an early dependant":   {func(r *record) { r.plans[1] = plan{completed, goJob, at(10)} }, "ran to its end"},
		"an overlap":           {func(r *record) { r.ran(1, 29, script.Overlap) }, "overlapped"},
		"an overlap in PHP":    {func(r *record) { r.ranInPHP(then, 29, script.Overlap) }, "overlapped"},
		"a repeat":             {again, "repeat"},
		"an attempt":           {charged(goJob), "attempt spent"},
		"five refunds":         {claimed(5), ""},
		"six refunds":          {claimed(6), "refunded"},
		"a crowded group":      {func(r *record) { r.ran(1, 29, script.OverGroup) }, "group limit"},
		"a crowded pool":       {func(r *record) { r.ran(1, 29, script.OverPool) }, "maximum"},
		"a bad exit":           {func(r *record) { r.badExits = []string{"exit 1"} }, "drained"},
		"a connection":         {func(r *record) { r.connections = 1 }, "is left"},
		"a claim":              {func(r *record) { r.claims = 1 }, "is left"},
		"no bundle":            {func(r *record) { r.expectsBundles = true }, "were bundled"},
		"a tick without a job": {hasSchedule(schedule{ticks: 5, jobs: 4, isCurrent: true}), "schedule kept"},
		"a tick with two":      {hasSchedule(schedule{ticks: 5, jobs: 6, isCurrent: true}), "schedule kept"},
		"a stopped schedule":   {hasSchedule(schedule{ticks: 5, jobs: 5}), "schedule kept"},
		"a sound schedule":     {hasSchedule(schedule{ticks: 5, jobs: 5, isCurrent: true}), ""},
		"a leak":               {func(r *record) { r.footprints = []footprint{{}, {}, {}, {descriptors: 50}} }, "flat"},

		"a callback that never ran": {func(r *record) { r.parts["batch1.finally"] = part{Callback: true} }, "must run"},
		"a callback that was cut":   {func(r *record) { r.ledger = r.ledger[:len(r.ledger)-1] }, "must run"},
		"a doomed part with no run": {func(r *record) { r.parts["batch1.member1"] = part{Fails: failsAlways} }, ""},
		"a forbidden callback":      {func(r *record) { r.ranInPHP("batch1.catch", 20, script.Started, script.Ended) }, "must not"},
		"an early callback":         {func(r *record) { r.ledger[len(r.ledger)-2].At = at(19) }, "must not"},
		"an unfinished batch":       {func(r *record) { r.outcomes["batch1"] = "unfinished" }, "right outcome"},
		"a skip":                    {func(r *record) { r.jobs[phpJob].skipped = true }, "skipped"},
		"a lock":                    {func(r *record) { r.locks = []string{member} }, "no lock"},
	}.judge(t)
}

func TestWhichFaultsExplainARepeat(t *testing.T) {
	cases{
		"its worker's kill":               {all(again, killed(worker)), ""},
		"the same, in a later job":        {all(againElsewhere, killed(worker)), "repeat"},
		"the same, with its parent's":     {all(againElsewhere, killed(worker), parentKilled), ""},
		"its pool's kill, in a later job": {all(againElsewhere, poolKilled), ""},
		"the same, begun as an orphan":    {all(againElsewhere, asAnOrphan, poolKilled), ""},
		"another's kill":                  {all(again, killed(99)), "repeat"},
		"its parent's kill":               {all(cutShort, parentKilled), "repeat"},
		"a long outage":                   {all(cutShort, met(outage, 21, 40, "")), ""},
		"the same, once it had finished":  {all(again, met(outage, 19, 40, "")), "repeat"},
		"the same, of its pool alone":     {all(again, met(outage, 19, 40, "1.")), ""},
		"the same, with no parent":        {all(again, parentKilled, met(outage, 22, 40, "")), ""},
		"two outages that make one":       {all(cutShort, met(outage, 21, 24, "1."), met(outage, 24, 27, "")), ""},
		"a short outage":                  {all(cutShort, met(outage, 21, 23, "")), "repeat"},
		"another's outage":                {all(cutShort, met(outage, 21, 40, "2.")), "repeat"},
		"an outage that came later":       {all(cutShort, met(outage, 60, 80, "")), "repeat"},
		"a cut connection":                {all(cutShort, met(cuts, 21, 21, "1.")), "repeat"},
		"long table locks":                {all(cutShort, met(harmless, 21, 40, "")), "repeat"},
		"a drain timeout":                 {all(cutShort, met(aborts, 25, 26, "1.1")), ""},
		"that, after it had finished":     {all(again, met(aborts, 25, 26, "1.1")), "repeat"},
		"that of the slot's next pool":    {all(cutShort, met(aborts, 25, 26, "1.2")), "repeat"},
		"PHP: nothing":                    {againInPHP(member), "repeat"},
		"PHP: a short outage":             {all(againInPHP(member), met(outage, 20, 21, "")), ""},
		"PHP: a cut while it was idle":    {all(againInPHP(member), met(cuts, 15, 15, "1.")), ""},
		"PHP: a cut before that":          {all(againInPHP(member), met(cuts, 5, 5, "1.")), "repeat"},
		"PHP: long table locks":           {all(againInPHP(member), met(harmless, 20, 40, "")), "repeat"},
		"a callback: nothing":             {againInPHP(then), "repeat"},
		"a callback: a drain timeout":     {all(againInPHP(then), met(aborts, 20, 21, "1.1")), ""},
		"a callback: its worker's kill":   {all(againInPHP(then), killed(worker)), ""},
		"a worker's callback: the parent": {all(againInPHP(then), parentKilled), "repeat"},
		"a parent's callback: the parent": {all(againInPHP(then), byTheParentsPHP, parentKilled), ""},
	}.judge(t)
}

func TestWhichFaultsExplainAnAttempt(t *testing.T) {
	cases{
		"a kill":                           {all(cutShort, charged(goJob), killed(worker)), ""},
		"one kill for two":                 {all(cutShort, charged(goJob), charged(goJob), killed(worker)), "attempt spent"},
		"a kill after the last run":        {all(charged(goJob), killed(worker)), "attempt spent"},
		"its pool alone cut off":           {all(cutShort, charged(goJob), met(outage, 21, 40, "1.")), ""},
		"a long read-only spell":           {all(cutShort, charged(goJob), met(outage, 21, 40, "")), "attempt spent"},
		"a short one, in PHP":              {all(againInPHP(member), charged(phpJob), met(outage, 20, 21, "")), "attempt spent"},
		"a drain timeout":                  {all(cutShort, charged(goJob), met(aborts, 21, 22, "1.1")), "attempt spent"},
		"a kill before the handler began":  {all(claimed(1), charged(goJob), met(kills, 15, 15, "2.1")), ""},
		"a kill in another pool":           {all(claimed(1), charged(goJob), met(kills, 15, 15, "0.1")), "attempt spent"},
		"a kill before the job was made":   {all(claimed(1), charged(goJob), met(kills, 5, 5, "2.1")), "attempt spent"},
		"a sixth refund, which is charged": {all(claimed(6), charged(goJob)), ""},
		"a fifth":                          {all(claimed(5), charged(goJob)), "attempt spent"},
	}.judge(t)
}

func TestABreachNamesItsJobPoolTimeAndFaults(t *testing.T) {
	r := soundRecord()
	all(againInPHP(then), met(harmless, 21, 23, ""), met(harmless, 100, 101, ""))(r)
	report := strings.Join(r.unexplainedRepeats(r.runs()), "\n")
	for _, part := range []string{then + " (job 10)", "pool 1.1", stamp(at(50)), stamp(at(21)) + " for 2.0s: a fault"} {
		if !strings.Contains(report, part) {
			t.Errorf("%q is missing from:\n%s", part, report)
		}
	}
	if strings.Contains(report, stamp(at(100))) {
		t.Errorf("a distant fault is in:\n%s", report)
	}
}
