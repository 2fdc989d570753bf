package main

import (
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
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

// machineCPU is the time that all cores have been busy.
func machineCPU() time.Duration {
	fs, err := procfs.NewDefaultFS()
	must(err)
	stat, err := fs.Stat()
	must(err)
	cpu := stat.CPUTotal
	return time.Duration((cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ) * float64(time.Second))
}
