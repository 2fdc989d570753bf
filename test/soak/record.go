package main

import (
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

const completed, buried = "completed", "buried"

// record is everything that the verdict rests on.
type record struct {
	// What was done. plans is of the Go and executable jobs; parts and wanted are of the PHP work, by name.
	plans    map[uint64]plan
	parts    map[string]part
	wanted   map[string]string
	faults   []fault
	injected atomic.Int64

	// What came of it.
	ledger    []script.Entry
	jobs      map[uint64]*row
	outcomes  map[string]string
	locks     []string
	hooks     *hookRecord // nil without a site
	schedules []*schedule

	expectsBundles bool
	bundles        int64

	footprints          []footprint
	badExits            []string
	zombies, processes  []int
	connections, claims int
}

func newRecord() record {
	return record{
		plans: map[uint64]plan{}, parts: map[string]part{}, wanted: map[string]string{},
		jobs: map[uint64]*row{}, outcomes: map[string]string{},
	}
}

// row is what the database says of a job in the end.
type row struct {
	handler, status string
	workflow        string // its name, for a step
	attempts        int
	claimedBy       []string // a pool for each claim
	skipped         bool     // by middleware
	history         []string
}

// subject is what should run once: a Go or executable job, or a part of the PHP work.
type subject struct {
	job  uint64
	part string
}

// oneRun is one run of a subject. last is its start again if it was killed.
type oneRun struct{ start, last script.Entry }

// lastOfEachWorker is the last entry of each process that has run Go handlers.
func (r *record) lastOfEachWorker() map[int]script.Entry {
	last := map[int]script.Entry{}
	for _, e := range r.ledger {
		if e.Part == "" {
			last[e.PID] = e
		}
	}
	return last
}

func (run oneRun) inPHP() bool { return run.start.Part != "" }
func (run oneRun) ended() bool { return run.last.Event == script.Ended }

// endOfTime stands for the start of a run that never came.
var endOfTime = time.Unix(1<<40, 0)

// runs is each subject's runs, in the order of their starts.
type runs map[subject][]oneRun

func (r *record) runs() runs {
	all := runs{}
	for _, e := range r.ledger {
		of := subject{job: e.Job}
		if e.Part != "" {
			of = subject{part: e.Part}
		}
		switch e.Event {
		case script.Started:
			all[of] = append(all[of], oneRun{e, e})
		case script.Ended, script.Faulted, script.Cancelled:
			// Where runs have overlapped, the last to start need not be the one that ends.
			for i := len(all[of]) - 1; i >= 0; i-- {
				if all[of][i].start.PID == e.PID {
					all[of][i].last = e
					break
				}
			}
		}
	}
	return all
}
