package main

import (
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// cpuTime reads the processes' own clocks, since /proc counts in ticks that a brief wake-up misses.
func cpuTime(pids ...int) (total time.Duration) {
	for _, pid := range pids {
		const schedulerClock = 2
		var used unix.Timespec
		must(unix.ClockGettime(int32(^pid<<3|schedulerClock), &used))
		total += time.Duration(used.Nano())
	}
	return total
}

// treeCPU is what the processes and their descendants have used, with those that they have reaped.
func treeCPU(roots ...int) time.Duration {
	const tick = 10 * time.Millisecond
	for {
		var total time.Duration
		tree := descendants(roots)
		for _, pid := range tree {
			stat := testbed.Stat(pid)
			total += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		}
		// A process that is reaped meanwhile would count twice, or not at all.
		if slices.Equal(tree, descendants(roots)) {
			return total
		}
	}
}

// descendants includes the roots, and zombies.
func descendants(roots []int) []int {
	all, _ := procfs.AllProcs()
	children := map[int][]int{}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], stat.PID)
		}
	}
	tree := slices.Clone(roots)
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i]]...)
	}
	return tree
}

// machineCPU is the time that all cores have been busy.
func machineCPU() time.Duration {
	fs, err := procfs.NewDefaultFS()
	must(err)
	stat, err := fs.Stat()
	must(err)
	cpu := stat.CPUTotal
	return time.Duration((cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ) * float64(time.Second))
}
