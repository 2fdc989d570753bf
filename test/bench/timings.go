package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// This file reads what testdata/site/bench.php notes.

// timedBoots has a pool's boots noted.
const timedBoots = script.PoolVariable + "=bench"

func addTimings(site *testbed.Site) {
	must(site.AddMustUsePlugin("bench.php"))
	must(site.Configure("define('BOOT_BEGAN', microtime(true));"))
}

func (q *queue) forgetTimings() {
	for _, file := range []string{"origins", "starts", "boots"} {
		_ = os.Remove(filepath.Join(q.dir, file))
	}
}

// timings has the numbers of each line, by its first word. A later line replaces an earlier one, or is ignored.
func (q *queue) timings(file string, takesLast bool) map[string][]float64 {
	text, _ := os.ReadFile(filepath.Join(q.dir, file))
	all := map[string][]float64{}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		if !strings.HasSuffix(line, "\n") || all[words[0]] != nil && !takesLast {
			continue
		}
		all[words[0]] = nil
		for _, word := range words[1:] {
			number, err := strconv.ParseFloat(word, 64)
			must(err)
			all[words[0]] = append(all[words[0]], number)
		}
	}
	return all
}

// awaitWaits returns those of that many jobs in milliseconds, sorted.
func (q *queue) awaitWaits(jobs int) (waits []float64) {
	await("the jobs to start", func() bool { return len(q.timings("starts", false)) >= jobs })
	origins := q.timings("origins", false)
	for name, start := range q.timings("starts", false) {
		if origins[name] == nil {
			panic(fmt.Sprint("nothing has stored the job ", name))
		}
		waits = append(waits, 1000*(start[0]-origins[name][0]))
	}
	slices.Sort(waits)
	return waits
}

// boots is those of a pool since the timings were forgotten.
type boots struct {
	// partial is how many stopped after the must-use plugins, and wholeMS is the lengths of the others, sorted.
	partial    int
	wholeMS    []float64
	cpuSeconds float64
}

func (q *queue) boots() (b boots) {
	for _, boot := range q.timings("boots", true) {
		seconds, cpu := boot[0], boot[1]
		b.cpuSeconds += cpu
		if seconds == 0 {
			b.partial++
		} else {
			b.wholeMS = append(b.wholeMS, 1000*seconds)
		}
	}
	slices.Sort(b.wholeMS)
	return b
}

func percentile(sorted []float64, percent int) float64 { return sorted[len(sorted)*percent/100] }

const lessOneBoot = ", less one boot"

// noteWait notes a wait as it is, and less the median of the pool's boots.
func (q *queue) noteWait(figure string, wait float64) {
	q.bench.note(figure, wait)
	q.bench.note(figure+lessOneBoot, wait-percentile(q.boots().wholeMS, 50))
}

func waitTargets(figure string, mostMS float64) []target {
	return []target{{figure: figure, unit: "ms"}, {figure: figure + lessOneBoot, unit: "ms", most: mostMS}}
}
