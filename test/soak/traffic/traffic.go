// Package traffic is the soak's phase beside a live site. It sends overlapping web requests that store and cancel jobs,
// and holds the pool against its promises and against the site's own runners under the same load.
package traffic

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/jedib0t/go-pretty/v6/table"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// Options describes the phase.
type Options struct {
	// Dir is for the sites, their ledgers and the pools' logs.
	Dir      string
	Binaries testbed.Binaries
	Seed     uint64
	// Jobs is how many the requests of each run store.
	Jobs    int
	Network bool
	// Runs picks them by name.
	Runs *regexp.Regexp
}

type runner string

const (
	ownRunners       runner = "stock"
	poolAlone        runner = "pool"
	poolAndCompanion runner = "companion"
)

// setup is what tells one run from another.
type setup struct {
	runner   runner
	hasRedis bool
}

func (s setup) name() string {
	if s.hasRedis {
		return string(s.runner) + "-redis"
	}
	return string(s.runner)
}

// Run prints a table of the runs, and returns their checks.
func Run(o Options) ([]Check, error) {
	lanes := [][]*outcome{o.lane(false), o.lane(true)}
	if len(slices.Concat(lanes...)) == 0 {
		return nil, fmt.Errorf("no run's name matches %q; docs/testing.md lists them", o.Runs)
	}
	sayWhatIsLeftOut()
	server, err := o.prepare()
	if err != nil {
		return nil, err
	}
	defer server.Close()
	// Most of a run is pauses, so the two caches go side by side.
	var beside sync.WaitGroup
	for _, lane := range lanes {
		beside.Go(func() {
			for _, result := range lane {
				(&run{Options: o, outcome: result, dir: filepath.Join(o.Dir, result.name())}).perform(server)
			}
		})
	}
	beside.Wait()
	fmt.Println(render(slices.Concat(lanes...)))
	return slices.Concat(checksOf(lanes[0]), checksOf(lanes[1])), nil
}

// lane is the chosen runs on one kind of cache.
func (o Options) lane(hasRedis bool) (lane []*outcome) {
	for _, r := range []runner{ownRunners, poolAlone, poolAndCompanion} {
		if s := (setup{r, hasRedis}); o.Runs.MatchString(s.name()) {
			lane = append(lane, &outcome{setup: s, hasActions: testbed.ActionSchedulerDir() != ""})
		}
	}
	return lane
}

func (o Options) prepare() (*testbed.Server, error) {
	compiled := filepath.Join(o.Dir, "compiled")
	if err := os.MkdirAll(compiled, 0o755); err != nil {
		return nil, err
	}
	if err := testbed.KeepCompiledCode(compiled); err != nil {
		return nil, err
	}
	return testbed.StartServer()
}

func sayWhatIsLeftOut() {
	if testbed.ActionSchedulerDir() == "" {
		fmt.Println("Left out of the traffic: actions. Set ACTION_SCHEDULER_DIR for those.")
	}
	if testbed.RedisCacheDir() == "" {
		fmt.Println("Redis goes through the tests' own drop-in. Set QUEUETY_REDIS_CACHE_DIR for that of Redis Object Cache.")
	}
}

func checksOf(lane []*outcome) (all []Check) {
	var stock *outcome
	for _, result := range lane {
		if result.runner == ownRunners {
			stock = result
		}
		for _, c := range result.checks(stock) {
			all = append(all, Check{result.name() + ": " + c.Name, slices.Sorted(slices.Values(c.Breaches))})
		}
	}
	return all
}

func render(outcomes []*outcome) string {
	out := table.NewWriter()
	header := table.Row{"Under traffic"}
	for _, o := range outcomes {
		header = append(header, o.name())
	}
	out.AppendHeader(header)
	add := func(name string, figure func(o *outcome) int) {
		row := table.Row{name}
		for _, o := range outcomes {
			row = append(row, figure(o))
		}
		out.AppendRow(row)
	}
	add("Jobs stored", func(o *outcome) int { return o.jobs })
	add("Jobs that WordPress refused", func(o *outcome) int { return o.refusals })
	add("Runs", func(o *outcome) int { return o.runs[false] + o.runs[true] })
	add("  in the pool", func(o *outcome) int { return o.poolRuns[false] + o.poolRuns[true] })
	add("Run again because of the pool", func(o *outcome) int { return len(o.twice) })
	add("Run again after the site's own runner", func(o *outcome) int { return len(o.twiceAfterWeb) })
	add("Started early", func(o *outcome) int { return len(o.early) })
	add("Run in a stale process", func(o *outcome) int { return len(o.stale) })
	add("Lost events of the pool's processes", func(o *outcome) int { return len(o.lostOfPool) })
	add("Lost events of web requests", func(o *outcome) int { return len(o.lostOfRequests) })
	add("Lost events of jobs in the web server", func(o *outcome) int { return len(o.lostOfWebJobs) })
	add("Lost actions", func(o *outcome) int { return len(o.lostActions) })
	add("Cancelled, and run all the same", func(o *outcome) int { return len(o.cancelledButRan) })
	return out.Render()
}
