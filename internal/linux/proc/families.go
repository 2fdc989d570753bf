package proc

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// This file is for a supervisor whose descendants are other users', and may work against it.

// Family is one child of ours with its descendants.
type Family struct {
	PID int
	// IsOrphan says that we have only inherited the child. UID is then its real user, and Name its program's.
	IsOrphan bool
	UID      int
	Name     string
	// Bytes counts once what its processes may share.
	Bytes     int64
	Processes int
}

// Families lists them all.
func Families() (all []Family) {
	processes := readTable()
	for _, child := range processes[os.Getpid()] {
		family := Family{PID: child.pid, IsOrphan: !isOurs(child.pid)}
		if family.IsOrphan {
			family.UID, family.Name = realUserOf(child.pid), string(bytes.TrimSpace(readFile(child.pid, "comm")))
		}
		var mostShared int64
		processes.walk(child, func(e entry) {
			shared := sharedBy(e.pid)
			family.Processes, family.Bytes, mostShared = family.Processes+1, family.Bytes+max(e.resident-shared, 0), max(mostShared, shared)
		})
		family.Bytes += mostShared
		all = append(all, family)
	}
	return all
}

// realUserOf is -1 for a process that has gone.
func realUserOf(pid int) int {
	uid := -1
	_, line, _ := bytes.Cut(readFile(pid, "status"), []byte("\nUid:"))
	_, _ = fmt.Sscan(string(line), &uid)
	return uid
}

// KillFamilies kills those of the children that pick takes, which have no sizes. It stops every process first, or one
// would fork into the room that another's death has made.
func KillFamilies(pick func(Family) bool) {
	stopped := map[int]entry{}
	for foundMore, deadline := true, time.Now().Add(killTimeout); foundMore && time.Now().Before(deadline); {
		foundMore = false
		processes := readTable()
		for _, child := range processes[os.Getpid()] {
			if !pick(Family{PID: child.pid, IsOrphan: !isOurs(child.pid), UID: realUserOf(child.pid)}) {
				continue
			}
			processes.walk(child, func(e entry) {
				if _, isStopped := stopped[e.pid]; !isStopped {
					stopped[e.pid], foundMore = e, true
					e.signal(unix.SIGSTOP)
				}
			})
		}
	}
	for _, e := range stopped {
		e.signal(unix.SIGKILL)
	}
}

// signal spares a process that has been given the same id since the table was read.
func (e entry) signal(sig unix.Signal) {
	handle, _ := os.FindProcess(e.pid) // it never fails on Linux
	defer func() { _ = handle.Release() }()
	if now, exists := readEntry(e.pid); exists && now.started == e.started {
		_ = handle.Signal(sig)
	}
}

// HasStrays reports whether a job has left a process running. One that has the label in its command line is a job's own, until it is orphaned.
func HasStrays(label string) (has bool) {
	processes := readTable()
	processes.walk(entry{pid: os.Getpid(), zombie: true}, func(e entry) {
		if has || e.zombie || isOurs(e.pid) {
			return
		}
		commandLine, _ := os.ReadFile("/proc/" + strconv.Itoa(e.pid) + "/cmdline")
		has = e.parent == os.Getpid() || (len(commandLine) > 0 && !bytes.Contains(commandLine, []byte(label)))
	})
	return has
}

// OutrankOthers gives the calling goroutine a thread of its own, which gets the CPU before any number of ordinary ones. That needs root.
func OutrankOthers() {
	const highest = -20
	runtime.LockOSThread()
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_NORMAL, Flags: unix.SCHED_FLAG_RESET_ON_FORK, Nice: highest}, 0)
}
