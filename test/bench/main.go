// Command bench measures the real binaries, with default settings, on a private server with default
// durability. Each round runs every trial once, so that baselines and product meet the same noise.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// trial makes one measurement, and notes one figure or more.
type trial struct {
	name string
	run  func(b *bench, name string)
	// site is for trials that need the plugin, and once for those that are slow and steady.
	site, once bool
}

// headline picks the trials that set a pool beside what it replaces, and beside the bare loop.
const headline = `^orders|^shop|^event behind|^(PHP|plugin), 1k waiting$|^(ceiling|Go|PHP|batch ceiling|Go batch|PHP batch|plugin), 100k waiting$`

func main() {
	only := flag.String("only", "", "run the trials whose names match this regular expression; . is all of them (default: the headline rows)")
	rounds := flag.Int("rounds", 3, "how often each trial is run")
	binaries := flag.String("binaries", "", "measure the queuety-pool, queuety-child and scripted in this `directory`, and not this tree's")
	flag.Parse()
	pattern, err := regexp.Compile(cmp.Or(*only, headline))
	must(err)

	b := newBench(*binaries)
	defer b.close()
	trials := slices.DeleteFunc(slices.Concat(throughputTrials(), responseTrials, preforkTrials(), orderTrials(), eventTrials(), sourceTrials(), waitTrials(), idleShopTrials(), networkTrials(), hostTrials(), growthTrials(), consoleTrials, scheduleTrials, []trial{idleBaseline}, idleTrials), func(t trial) bool {
		return !pattern.MatchString(t.name) || t.site && testbed.PluginDir() == ""
	})
	for round := 1; round <= *rounds; round++ {
		fmt.Fprintf(os.Stderr, "Round %d of %d\n", round, *rounds)
		for _, t := range trials {
			if round == 1 || !t.once {
				t.run(b, t.name)
			}
		}
	}
	b.report()
}

// must panics, so that the deferred clean-up runs.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
