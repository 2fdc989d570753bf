package proc

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// killTimeout bounds the wait for a process that cannot be killed: one of another user, or stuck in the kernel.
const killTimeout = 5 * time.Second

// KillStrays kills what a job has left: each child of ours, with its descendants, that began at or
// after since and that is not from Start or Adopt. Because we inherit orphans, and those of an adopted
// process have our mark, leaving a group or a session is no escape. It returns once they are dead.
func KillStrays(since Ticks, spareOurSession bool) {
	session, _ := unix.Getsid(0)
	killTrees(func(processes table) []entry {
		return slices.DeleteFunc(processes[os.Getpid()], func(child entry) bool {
			spared := spareOurSession && child.session == session
			return spared || child.started < since || isOurs(child.pid)
		})
	})
}

// KillMarked kills the processes that have the mark, with their descendants. It returns once they are dead.
// Each dies before its children, or a shell would run on past the command that was killed.
func KillMarked(mark Mark) {
	killTrees(func(processes table) (topmost []entry) {
		isMarked := map[int]bool{}
		for _, children := range processes {
			for _, e := range children {
				isMarked[e.pid] = markOf(e.pid) == mark
			}
		}
		for parent, children := range processes {
			for _, e := range children {
				if isMarked[e.pid] && !isMarked[parent] {
					topmost = append(topmost, e)
				}
			}
		}
		return topmost
	})
}

// KillDescendants kills what the process has started between since and now, and leaves the process itself. It returns once they are dead.
func (p *Process) KillDescendants(since Ticks) {
	until := Now()
	killTrees(func(processes table) []entry {
		return slices.DeleteFunc(processes[p.PID], func(child entry) bool { return child.started < since || child.started > until })
	})
}

func killTrees(pickRoots func(table) []entry) {
	for deadline := time.Now().Add(killTimeout); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		processes := readTable()
		anyWasAlive := processes.kill(pickRoots(processes))
		if !anyWasAlive {
			return
		}
	}
}

func (t table) kill(roots []entry) (anyWasAlive bool) {
	for _, root := range roots {
		t.walk(root, func(e entry) {
			if !e.zombie {
				anyWasAlive = true
				_ = unix.Kill(e.pid, unix.SIGKILL)
			}
		})
	}
	return anyWasAlive
}

func isOurs(pid int) bool {
	reaper.mu.Lock()
	defer reaper.mu.Unlock()
	return reaper.running[pid] != nil || reaper.adopted[pid] != nil
}
