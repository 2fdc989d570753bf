// Command soak runs three pools under load and faults on a private database, and then a pool beside a site's web
// traffic, and a host of separate sites. It judges what happened from a ledger that the handlers keep outside that database.
package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// The phases.
const withFaults, withTraffic, withHost, allPhases = "faults", "traffic", "host", "all"

type options struct {
	phase       string
	duration    time.Duration
	seed        uint64
	binariesDir string
	isolation   string
	network     bool
	batch       int
	faultKinds  *regexp.Regexp
	// The rest is for the traffic.
	trafficJobs    int
	trafficRuns    *regexp.Regexp
	trafficNetwork bool
}

// soak is one run.
type soak struct {
	options
	dir      string
	binaries testbed.Binaries
	db       *testbed.Database
	site     *testbed.Site // nil without the plugin
	sites    []soakSite    // that one, and the others of its network
	slots    [3]*slot
	// dispatching is held while PHP dispatches, and by each fault that could leave that half done.
	dispatching sync.Mutex
	record
}

func main() {
	o := options{faultKinds: regexp.MustCompile(""), trafficRuns: regexp.MustCompile("")}
	flag.StringVar(&o.phase, "phase", allPhases, "run only one phase: faults, traffic, host or all")
	flag.DurationVar(&o.duration, "duration", 2*time.Minute, "how long load and faults go on")
	flag.Uint64Var(&o.seed, "seed", 0, "decides the jobs and the faults; 0 picks one")
	flag.StringVar(&o.binariesDir, "binaries", "", "a `directory` with queuety-pool and scripted, to use in place of this checkout's")
	flag.StringVar(&o.isolation, "isolation", "auto", "the pools' --isolation, with the plugin")
	flag.BoolVar(&o.network, "network", true, "with the plugin, make the site a network, and have two of the pools serve all of it")
	flag.IntVar(&o.batch, "batch", 16, "the pools' --batch; 1 is off")
	flag.Func("faults", "inject only the faults whose names match this `regexp`", func(text string) (err error) {
		o.faultKinds, err = regexp.Compile(text)
		return err
	})
	flag.IntVar(&o.trafficJobs, "jobs", 2000, "how many jobs the requests store in each run of the traffic")
	flag.BoolVar(&o.trafficNetwork, "traffic-network", false, "send the traffic to a network of two sites")
	flag.Func("runs", "make only the runs of the traffic whose names match this `regexp`", func(text string) (err error) {
		o.trafficRuns, err = regexp.Compile(text)
		return err
	})
	flag.Parse()
	for o.seed == 0 {
		o.seed = rand.Uint64N(1e9)
	}
	fmt.Printf("Soaking with SEED=%d\n", o.seed)
	if err := run(o); err != nil {
		fmt.Printf("FAILED with SEED=%d: %v\n", o.seed, err)
		os.Exit(1)
	}
	fmt.Printf("Clean with SEED=%d\n", o.seed)
}

func run(o options) (err error) {
	s := &soak{options: o, record: newRecord()}
	s.expectsBundles = o.batch > 1
	if !slices.Contains([]string{withFaults, withTraffic, withHost, allPhases}, o.phase) {
		return fmt.Errorf("the phase is faults, traffic, host or all, not %q", o.phase)
	}
	if len(s.chosenInjectors()) == 0 {
		return fmt.Errorf("no fault's name matches %q; docs/testing.md lists them", o.faultKinds)
	}
	if s.dir, err = os.MkdirTemp("", "qp-soak"); err != nil {
		return err
	}
	if err := s.findBinaries(); err != nil {
		return errors.Join(err, os.RemoveAll(s.dir))
	}
	if o.has(withFaults) {
		fmt.Printf("Injecting faults for %s\n", o.duration)
		if err := s.exercise(); err != nil {
			return errors.Join(fmt.Errorf("%w; the ledger, the faults and the logs are in %s", err, s.dir), s.keepFindings(s.dir))
		}
	}
	// Most of both is pauses, so they go side by side.
	var beside sync.WaitGroup
	var hostErr error
	if o.has(withHost) {
		beside.Go(func() { hostErr = s.runHost() })
	}
	if o.has(withTraffic) {
		err = s.sendTraffic()
	}
	beside.Wait()
	if err = errors.Join(err, hostErr); err != nil {
		return err
	}
	return os.RemoveAll(s.dir)
}

func (o options) has(phase string) bool { return o.phase == phase || o.phase == allPhases }

func (s *soak) findBinaries() (err error) {
	if s.binariesDir == "" {
		s.binaries, err = testbed.Build(s.path("bin"), false)
		return err
	}
	dir, err := filepath.Abs(s.binariesDir)
	s.binaries = testbed.Binaries(dir)
	_, noPool := os.Stat(s.binaries.Pool())
	_, noChild := os.Stat(s.binaries.Scripted())
	return errors.Join(err, noPool, noChild)
}

func (s *soak) exercise() error {
	server, err := testbed.StartServerWithClock()
	if err != nil {
		return err
	}
	defer server.Close()
	defer testbed.KillMarked(s.mark())
	if err := s.makeQueue(server); err != nil {
		return err
	}
	if err := s.startPools(); err != nil {
		return err
	}
	if err := s.addSchedules(); err != nil {
		return err
	}
	if err := s.strain(); err != nil {
		return err
	}
	if err := s.windDown(); err != nil {
		return err
	}
	for _, sl := range s.slots {
		s.bundles += sl.bundles.Load()
	}
	if !s.verdict() {
		return errors.New("a promise was broken")
	}
	return nil
}

func (s *soak) makeQueue(server *testbed.Server) (err error) {
	if testbed.PluginDir() == "" {
		fmt.Println("Left out: PHP jobs, middleware, workflows, batches, chains, actions, events and the network. Set QUEUETY_PLUGIN_DIR for those.")
		s.db, err = server.NewQueue()
		return err
	}
	if s.db, err = server.NewDatabase(); err != nil {
		return err
	}
	if s.site, err = testbed.NewSite(s.path("site"), s.db, "wp_", ""); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(s.path("work"), 0o755), s.addHookSources())
}

func (s *soak) path(name string) string { return filepath.Join(s.dir, name) }

// mark is in the environment of every process of this run.
func (s *soak) mark() string { return script.DirVariable + "=" + s.dir }

func (s *soak) strain() error {
	end := time.Now().Add(s.duration)
	var beside sync.WaitGroup
	var siteErr, hooksErr error
	beside.Go(func() { s.load(rand.New(rand.NewPCG(s.seed, 1)), end) })
	beside.Go(func() { s.watch(end) })
	if s.site != nil {
		beside.Go(func() { siteErr = s.loadSite(rand.New(rand.NewPCG(s.seed, 3)), end) })
		beside.Go(func() { hooksErr = s.loadHooks(rand.New(rand.NewPCG(s.seed, 4)), end) })
	}
	err := s.injectFaults(rand.New(rand.NewPCG(s.seed, 2)), end)
	beside.Wait()
	return errors.Join(err, siteErr, hooksErr)
}
