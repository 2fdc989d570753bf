package main

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/jedib0t/go-pretty/v6/table"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// target is a bound on a figure, or on its ratio to another.
type target struct {
	figure, against, unit string
	least, most           float64
}

func targets() []target {
	overPlugin := 8.0
	if testbed.IsMySQL() {
		overPlugin = 4
	}
	all := []target{
		{figure: "Go, 1k waiting", against: "ceiling, 1k waiting", least: 0.7},
		{figure: "Go, 100k waiting", against: "ceiling, 100k waiting", least: 0.7},
		{figure: "resident Python, 100k waiting", against: "Go, 100k waiting", least: 0.6},
		{figure: "PHP, 100k waiting", against: "ceiling, 100k waiting", least: 0.45},
		{figure: "Go batch, 100k waiting", against: "batch ceiling, 100k waiting", least: 0.6},
		{figure: "PHP batch, 100k waiting", against: "ceiling, 100k waiting", least: 1},
		{figure: "Go batch, 100k waiting, +1ms", against: "Go, 100k waiting, +1ms", least: 8},
		{figure: "Go, 1k waiting", against: "plugin, 1k waiting", least: overPlugin},
		{figure: "Go, 100k waiting", against: "plugin, 100k waiting", least: 140},
		{figure: "PHP, 1k waiting", against: "plugin, 1k waiting", least: 3},
		{figure: "PHP, 100k waiting", against: "plugin, 100k waiting", least: 60},
		{figure: "Go, 1M waiting", against: "Go, 10k waiting", least: 0.8},
		{figure: "Go, 1M completed", against: "Go, 10k waiting", least: 0.8},
		{figure: "Go, 100k delayed ahead", against: "Go, 10k waiting", least: 0.7},
		{figure: "Go, 100k blocked ahead", against: "Go, 10k waiting", least: 0.7},
		{figure: "3 pools of 2, 10k waiting", against: "Go, 10k waiting", least: 0.7},
		{figure: "Go, 1k waiting, +1ms", against: "ceiling, 1k waiting, +1ms"},
		{figure: "Go, 1k waiting, +1ms", against: "plugin, 1k waiting, +1ms"},
		{figure: "PHP, 1k waiting, +1ms", against: "plugin, 1k waiting, +1ms"},
		{figure: "64 workers", unit: "% in handlers", least: 90},
		{figure: "commits per job", most: 1.1},
		{figure: "round trips per job", most: 6},
		{figure: "insert to start, p50", unit: "ms", most: 40},
		{figure: "insert to start, p99", unit: "ms", most: 100},
		{figure: "burst, Go", unit: "ms", most: 250},
		{figure: "burst, executable", unit: "ms", most: 250},
		{figure: "behind a saturated group", unit: "ms", most: 1000},
		{figure: "group filled", unit: "%", least: 90},
		{figure: "budget filled", unit: "%", least: 90},
		{figure: "dead child", unit: "ms", most: 1000},
		{figure: "dead PHP", unit: "ms", most: 1000},
		{figure: "cancel, Go", unit: "ms", most: 2000},
		{figure: "cancel, PHP", unit: "ms", most: 2000},
		{figure: "dead pool", unit: "s", most: 35},
		{figure: "fleet", unit: "ms", most: 200},
	}
	for _, r := range []runner{ceiling, goPool, python, phpPool, batchCeiling, goBatch, phpBatch} {
		for _, whose := range []string{"server's", "other"} {
			all = append(all, target{figure: r.name + ", " + large.name + ": " + whose + " CPU", unit: "ms a job"})
		}
	}
	for _, g := range growths {
		all = append(all, target{figure: g.figure(tenfold * g.usual), against: g.figure(g.usual), unit: "ms of CPU", most: steepestGrowth})
	}
	all = append(all, scheduleTargets...)
	all = append(all, target{figure: idleBaseline.name, unit: "% of a core"})
	for _, t := range idleTrials {
		all = append(all,
			target{figure: t.name + ": statements", unit: "/s", most: 25},
			target{figure: t.name + ": own CPU", unit: "% of a core", most: 1},
			target{figure: t.name + ": server's CPU", unit: "% of a core", most: 5},
			target{figure: t.name + ": parent", unit: "MB", most: 30},
			target{figure: t.name + ": child", unit: "MB", most: 15})
	}
	return slices.Concat(orderTargets(), idleShopTargets(), eventTargets(), all, preforkTargets(), sourceTargets(), allWaitTargets(), networkTargets(), hostTargets(), consoleTargets())
}

func (b *bench) median(figure string) (value float64, measured bool) {
	values := slices.Sorted(slices.Values(b.figures[figure]))
	if len(values) == 0 {
		return 0, false
	}
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2, true
}

func threeDigits(value float64) string {
	if value >= 100 {
		return fmt.Sprint(math.Round(value))
	}
	return fmt.Sprintf("%.3g", value)
}

func (t target) judge(value float64) (bound, verdict string) {
	switch {
	case t.least > 0:
		bound = fmt.Sprint("≥ ", t.least)
	case t.most > 0:
		bound = "≤ " + threeDigits(t.most)
	}
	if (t.least > 0 && value < t.least) || (t.most > 0 && value > t.most) {
		verdict = "MISSED"
	}
	return bound, verdict
}

func (b *bench) report() {
	var version string
	must(b.server.Admin.QueryRow("SELECT VERSION()").Scan(&version))
	out := table.NewWriter()
	out.SetTitle("Medians on %s, %d cores", version, runtime.NumCPU())
	out.AppendHeader(table.Row{"Figure", "Measured", "Against", "Ratio", "Target", ""})
	for _, t := range targets() {
		value, measured := b.median(t.figure)
		if !measured {
			continue
		}
		row := table.Row{t.figure, threeDigits(value) + " " + t.unit, "", ""}
		if t.against != "" {
			base, measured := b.median(t.against)
			if !measured {
				continue
			}
			row[1], row[2], row[3] = threeDigits(value)+" "+cmp.Or(t.unit, "jobs/s"), t.against+": "+threeDigits(base), threeDigits(value/base)
			value /= base
		}
		bound, verdict := t.judge(value)
		out.AppendRow(append(row, bound, verdict))
	}
	fmt.Println(out.Render())
	if testbed.PluginDir() == "" {
		fmt.Println("Left out: PHP handlers and the plugin's own pool, which need QUEUETY_PLUGIN_DIR.")
	}
	if testbed.WooCommerceDir() == "" {
		fmt.Println("Left out: the shop's orders and its PHP processes, which need WOOCOMMERCE_DIR.")
	}
	if testbed.ActionSchedulerDir() == "" {
		fmt.Println("Left out: actions and the network, which need ACTION_SCHEDULER_DIR.")
	}
	if !canHost() {
		fmt.Println("Left out: the host, which needs ACTION_SCHEDULER_DIR and root.")
	}
	if pluginsDir() == "" {
		fmt.Println("Left out: the shop without visitors, which needs QUEUETY_PLUGINS_DIR.")
	}
}
