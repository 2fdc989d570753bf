package proc

import (
	"bytes"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Ticks is a time since boot, in the hundredths of a second that /proc counts in.
type Ticks int64

// Now is the current time in Ticks.
func Now() Ticks {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return Ticks(now.Nano() / int64(10*time.Millisecond))
}

type entry struct {
	pid, parent, session int
	started              Ticks
	resident             int64
	zombie               bool
}

// table is every visible process, under its parent, or under the process that answers for its mark.
type table map[int][]entry

func readTable() table {
	processes := table{}
	// A /proc of another PID namespace names other processes than ours.
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return processes
	}
	names, _ := os.ReadDir("/proc")
	entries, parentOf := make([]entry, 0, len(names)), make(map[int]int, len(names))
	for _, name := range names {
		if pid, err := strconv.Atoi(name.Name()); err == nil {
			if e, ok := readEntry(pid); ok {
				entries, parentOf[pid] = append(entries, e), e.parent
			}
		}
	}
	Reparent(parentOf)
	for _, e := range entries {
		processes[parentOf[e.pid]] = append(processes[parentOf[e.pid]], e)
	}
	return processes
}

func readEntry(pid int) (entry, bool) {
	stat := readFile(pid, "stat")
	// The command's name may hold anything, so fields count from its closing bracket.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 22 {
		return entry{}, false
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(string(fields[i]))
		return n
	}
	const state, parent, session, threads, started, residentPages = 0, 1, 3, 17, 19, 21
	// A process whose first thread has exited shows as a zombie while the others run on.
	zombie := fields[state][0] == 'Z' && number(threads) <= 1
	return entry{
		pid: pid, zombie: zombie, parent: number(parent), session: number(session),
		started: Ticks(number(started)), resident: int64(number(residentPages)) * int64(os.Getpagesize()),
	}, true
}

// readFile reads one of a process's short files. os.ReadFile would take three times the system calls, for every process of the machine.
func readFile(pid int, name string) []byte {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	buffer := make([]byte, 1024)
	n, _ := unix.Read(fd, buffer)
	_ = unix.Close(fd)
	return buffer[:max(n, 0)]
}

// readNumber is one of the numbers in such a file, or zero.
func readNumber(pid int, name string, index int) (n int64) {
	if fields := bytes.Fields(readFile(pid, name)); index < len(fields) {
		n, _ = strconv.ParseInt(string(fields[index]), 10, 64)
	}
	return n
}

func (t table) walk(root entry, visit func(entry)) {
	visit(root)
	for _, child := range t[root.pid] {
		t.walk(child, visit)
	}
}

// WaitedForCPU is how long the process has been kept from running by others.
func (p *Process) WaitedForCPU() time.Duration {
	const onRunQueue = 1
	return time.Duration(readNumber(p.PID, "schedstat", onRunQueue))
}
