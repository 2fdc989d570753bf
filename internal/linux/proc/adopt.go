package proc

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Adopt takes charge of a process that another has forked for us, as if Start had started it. It must lead
// its process group, and must not have started anything yet. Only its real parent learns how it ends, so
// askParent is called once it has.
func Adopt(pid int, askParent func() (status unix.WaitStatus, known bool)) (*Process, error) {
	Reap()
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, fmt.Errorf("watch process %d: %w", pid, err)
	}
	_ = unix.SetNonblock(fd, true) // so that Go's poller waits for it
	p := &Process{PID: pid, Started: Now(), exited: make(chan struct{}), pidfd: os.NewFile(uintptr(fd), "pidfd")}
	reaper.mu.Lock()
	p.mark = cmp.Or(reaper.ownMark, NewMark())
	reaper.adopted[pid] = p // before it is marked, or it could be taken for a stray
	reaper.mu.Unlock()

	tie, tieErr := tieToUs(pid)
	go func() {
		p.awaitPidfd()
		tie.cut()
		status, known := askParent()
		reaper.mu.Lock()
		defer reaper.mu.Unlock()
		delete(reaper.adopted, pid)
		_ = p.pidfd.Close()
		p.status, p.statusIsUnknown = status, !known
		close(p.exited)
	}()
	if err := errors.Join(tieErr, setMark(pid, p.mark)); err != nil {
		p.Signal(unix.SIGKILL)
		return nil, fmt.Errorf("take charge of process %d: %w", pid, err)
	}
	return p, nil
}

func (p *Process) awaitPidfd() {
	raw, _ := p.pidfd.SyscallConn() // it fails only for a closed file
	_ = raw.Read(func(fd uintptr) (hasEnded bool) {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready > 0
	})
}

// tie kills a process group when we die, however we do. The kernel's signal for a parent's death cannot
// be set from outside. So we hold both ends of a pipe, each set to send KILL when the other is closed.
type tie []int

func tieToUs(group int) (tie, error) {
	ends := make(tie, 2)
	if err := unix.Pipe2(ends, unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	for _, end := range ends {
		for _, setting := range [][2]int{{unix.F_SETOWN, -group}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
			if _, err := unix.FcntlInt(uintptr(end), setting[0], setting[1]); err != nil {
				return ends, err
			}
		}
	}
	return ends, nil
}

// cut closes the pipe without killing what is left of the group.
func (t tie) cut() {
	for _, end := range t {
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETFL, 0)
	}
	for _, end := range t {
		_ = unix.Close(end)
	}
}
