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

// table is every visible process, by parent.
type table map[int][]entry

func readTable() table {
	processes := table{}
	// A /proc of another PID namespace names other processes than ours.
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return processes
	}
	names, _ := os.ReadDir("/proc")
	for _, name := range names {
		if pid, err := strconv.Atoi(name.Name()); err == nil {
			if e, ok := readEntry(pid); ok {
				processes[e.parent] = append(processes[e.parent], e)
			}
		}
	}
	return processes
}

func readEntry(pid int) (entry, bool) {
	// os.ReadFile would take three times the system calls, for every process of the machine.
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return entry{}, false
	}
	var buffer [1024]byte
	n, _ := unix.Read(fd, buffer[:])
	_ = unix.Close(fd)
	stat := buffer[:max(n, 0)]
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

func (t table) walk(root entry, visit func(entry)) {
	visit(root)
	for _, child := range t[root.pid] {
		t.walk(child, visit)
	}
}

// Resident is the resident size of one process, in bytes.
func Resident(pid int) int64 {
	e, _ := readEntry(pid)
	return e.resident
}

// Trees is the resident size of each of our children with its descendants, by pid.
func Trees() map[int]int64 {
	processes, sizes := readTable(), map[int]int64{}
	for _, child := range processes[os.Getpid()] {
		processes.walk(child, func(e entry) { sizes[child.pid] += e.resident })
	}
	return sizes
}

// Total is our own resident size with that of the trees.
func Total(trees map[int]int64) int64 {
	used := Resident(os.Getpid())
	for _, size := range trees {
		used += size
	}
	return used
}

// killTimeout bounds the wait for a process that cannot be killed: one of another user, or stuck in the kernel.
const killTimeout = 5 * time.Second

// KillStrays kills what a job has left: each child of ours, with its descendants, that began at or
// after since and that Start did not start. Because we adopt orphans, leaving a group or a session
// is no escape. It returns once they are dead.
func KillStrays(since Ticks, spareOurSession bool) {
	session, _ := unix.Getsid(0)
	for deadline := time.Now().Add(killTimeout); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		processes, alive := readTable(), false
		for _, child := range processes[os.Getpid()] {
			spared := spareOurSession && child.session == session
			isStray := child.started >= since && !startedByUs(child.pid)
			if spared || !isStray {
				continue
			}
			processes.walk(child, func(e entry) {
				if !e.zombie {
					alive = true
					_ = unix.Kill(e.pid, unix.SIGKILL)
				}
			})
		}
		if !alive {
			return
		}
	}
}

func startedByUs(pid int) bool {
	reaper.mu.Lock()
	defer reaper.mu.Unlock()
	return reaper.running[pid] != nil
}
