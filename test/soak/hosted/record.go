package hosted

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// Record is what was planned, and what happened.
type Record struct {
	jobs   map[string]job
	faults map[string]int
	// runs is by the job's name, and left is the processes that have outlived the host.
	runs map[string][]attempt
	left []int
}

type job struct {
	uid int
	due int64
}

// attempt has no end if it was cut off.
type attempt struct {
	testbed.Span
	uid, hostStart int
}

// read takes the lines of testdata/site/soak-host.php.
func (r *Record) read(ledger string) {
	r.runs = map[string][]attempt{}
	for line := range strings.Lines(ledger) {
		var what, name string
		var a attempt
		if _, err := fmt.Sscan(line, &what, &name, &a.uid, &a.hostStart, &a.Began); err != nil {
			continue // it is being written
		}
		if own := r.runs[name]; what == "end" {
			own[len(own)-1].Ended = a.Began
		} else {
			r.runs[name] = append(own, a)
		}
	}
}

// jobsThat lists them with their attempts.
func (r *Record) jobsThat(breach func(j job, runs []attempt) bool) (found []string) {
	for _, name := range slices.Sorted(maps.Keys(r.jobs)) {
		if breach(r.jobs[name], r.runs[name]) {
			found = append(found, fmt.Sprintf("%s %+v: %+v", name, r.jobs[name], r.runs[name]))
		}
	}
	return found
}

func (r *Record) lost() []string {
	return r.jobsThat(func(_ job, runs []attempt) bool { return len(runs) == 0 || runs[len(runs)-1].Ended == 0 })
}

func (r *Record) crowds() (found []string) {
	byStart := map[int][]testbed.Span{}
	for _, a := range slices.Concat(slices.Collect(maps.Values(r.runs))...) {
		byStart[a.hostStart] = append(byStart[a.hostStart], a.Span)
	}
	for start, spans := range byStart {
		if most := testbed.MostAtOnce(spans); most > workers {
			found = append(found, fmt.Sprintf("%d at once after start %d", most, start))
		}
	}
	return found
}

// Checks yields each promise with its breaches.
func (r *Record) Checks() iter.Seq2[string, []string] {
	var left []string
	for _, pid := range r.left {
		left = append(left, fmt.Sprint("process ", pid))
	}
	firstRun := func(breach func(job, attempt) bool) []string {
		return r.jobsThat(func(j job, runs []attempt) bool { return len(runs) > 0 && breach(j, runs[0]) })
	}
	return func(yield func(string, []string) bool) {
		_ = yield("no job is lost or cut off", r.lost()) &&
			yield("no job runs twice", r.jobsThat(func(_ job, runs []attempt) bool { return len(runs) > 1 })) &&
			yield("no job starts early", firstRun(func(j job, a attempt) bool { return a.Began < float64(j.due) })) &&
			yield("each job runs as its site's owner", firstRun(func(j job, a attempt) bool { return a.uid != j.uid })) &&
			yield("no more jobs run than there are workers", r.crowds()) &&
			yield("no process is left", left)
	}
}

// Summary is one line.
func (r *Record) Summary() string {
	return fmt.Sprintf("The host had %d jobs on %d sites, and these faults: %s", len(r.jobs), sites, strings.TrimPrefix(fmt.Sprint(r.faults), "map"))
}
