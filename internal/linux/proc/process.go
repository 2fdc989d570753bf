// Package proc starts, reaps, measures and ends processes.
package proc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Command is a program to start in a process group of its own.
type Command struct {
	Args    []string // Args[0] is the path, unless Program is set
	Program string
	Env     []string
	Dir     string
	Files   []*os.File
	// Independent gives the process a session and lets it outlive us. Otherwise it dies with us.
	Independent bool
	// BlockStopSignals starts the process with the stop signals blocked.
	BlockStopSignals bool
	// IsGoProgram gives it timers that cost less, and are less exact.
	IsGoProgram bool
	// Mark, unless zero, is given to the process, which answers for it.
	Mark Mark
}

// Process is a started command, or a process that has been adopted.
type Process struct {
	PID     int
	Started Ticks
	exited  chan struct{}
	status  unix.WaitStatus
	peakKB  int64

	// pidfd is set for an adopted process, whose real parent may have died without telling its status.
	pidfd           *os.File
	statusIsUnknown bool

	// reaper.mu guards these.
	mark            Mark
	sharedWithForks int64
}

// reaper is the one place that waits: a wait on any pid would steal the status from a second one.
var reaper struct {
	once    sync.Once
	starts  chan func()
	wake    chan os.Signal
	mu      sync.Mutex
	running map[int]*Process
	adopted map[int]*Process
	ownMark Mark
	// isPaused says that reaping is suspended, and missed that a process may have exited meanwhile.
	isPaused, missed bool
}

// Reap makes this process adopt its orphaned descendants, as PID 1 does, and reap all that exit.
// From then on it must start processes with Start, or under PauseReaping.
func Reap() {
	reaper.once.Do(func() {
		reaper.starts, reaper.wake = make(chan func()), make(chan os.Signal, 1)
		reaper.mu.Lock()
		reaper.running, reaper.adopted = map[int]*Process{}, map[int]*Process{}
		reaper.mu.Unlock()
		_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
		signal.Notify(reaper.wake, unix.SIGCHLD)
		go func() {
			for {
				reapExited()
				<-reaper.wake
			}
		}()
		go func() {
			// The parent-death signal fires when the starting thread ends, so this one never does.
			runtime.LockOSThread()
			for start := range reaper.starts {
				start()
			}
		}()
	})
}

// PauseReaping suspends reaping, for code that waits on its own processes, until ResumeReaping.
func PauseReaping() {
	reaper.mu.Lock()
	defer reaper.mu.Unlock()
	reaper.isPaused = true
}

// ResumeReaping ends a PauseReaping.
func ResumeReaping() {
	reaper.mu.Lock()
	missed := reaper.missed
	reaper.isPaused, reaper.missed = false, false
	reaper.mu.Unlock()
	if missed {
		reapExited()
	}
}

func reapExited() {
	reaper.mu.Lock()
	defer reaper.mu.Unlock()
	reaper.missed = reaper.isPaused
	if reaper.isPaused {
		return
	}
	for {
		var status unix.WaitStatus
		var usage unix.Rusage
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, &usage)
		if pid <= 0 {
			return
		}
		if p := reaper.running[pid]; p != nil {
			delete(reaper.running, pid)
			p.status, p.peakKB = status, usage.Maxrss
			close(p.exited)
		}
	}
}

// Start forks and executes the command.
func Start(command Command) (*Process, error) {
	Reap()
	attributes := &syscall.ProcAttr{Dir: command.Dir, Env: command.Env, Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL}}
	if command.Independent {
		attributes.Sys = &syscall.SysProcAttr{Setsid: true}
	}
	for _, file := range command.Files {
		attributes.Files = append(attributes.Files, file.Fd())
	}
	p := &Process{Started: Now(), exited: make(chan struct{}), mark: command.Mark}
	done := make(chan error)
	reaper.starts <- func() {
		if command.BlockStopSignals {
			defer blockStopSignals()()
		}
		passOnTimerSlack(command.IsGoProgram)
		reaper.mu.Lock()
		defer reaper.mu.Unlock()
		if command.Mark != 0 {
			defer wearMark(command.Mark)()
		}
		var err error
		p.PID, err = syscall.ForkExec(cmp.Or(command.Program, command.Args[0]), command.Args, attributes)
		if err == nil {
			reaper.running[p.PID] = p
		}
		done <- err
	}
	err := <-done
	runtime.KeepAlive(command.Files)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w%s", command.Args[0], err, hintAt(err, command.Args[0]))
	}
	return p, nil
}

// hintAt explains the kernel's word that a script which is there has not been found.
func hintAt(err error, path string) string {
	if _, statErr := os.Stat(path); errors.Is(err, unix.ENOENT) && statErr == nil {
		return " (the file is there, so the interpreter on its first line is missing, or its lines end in CRLF)"
	}
	return ""
}

// blockStopSignals sets the calling thread's mask, which a forked process inherits.
func blockStopSignals() (restore func()) {
	var blocked, before unix.Sigset_t
	for _, sig := range []unix.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGQUIT, unix.SIGHUP} {
		blocked.Val[0] |= 1 << (sig - 1)
	}
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &before)
	return func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }
}

// Exited is closed once the process has been reaped.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Signal signals the process, unless it has been reaped and its pid may be another's.
func (p *Process) Signal(sig unix.Signal) {
	reaper.mu.Lock()
	defer reaper.mu.Unlock()
	switch p {
	case reaper.running[p.PID]:
		_ = unix.Kill(p.PID, sig)
	case reaper.adopted[p.PID]:
		// Someone else reaps it, so its pid may be another's at any time.
		raw, _ := p.pidfd.SyscallConn()
		_ = raw.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), sig, nil, 0) })
	}
}

// KillGroup kills the process and whatever is left of its group.
func (p *Process) KillGroup() {
	p.Signal(unix.SIGKILL) // it may have left its group
	_ = unix.Kill(-p.PID, unix.SIGKILL)
}

// Succeeded reports whether the reaped process exited with status 0, as far as is known.
func (p *Process) Succeeded() bool { return p.status.Exited() && p.status.ExitStatus() == 0 }

// WasKilled reports whether a signal ended the reaped process.
func (p *Process) WasKilled() bool { return p.status.Signaled() }

// PeakKB is the largest resident size of the reaped process, or of one that it waited for.
func (p *Process) PeakKB() int64 { return p.peakKB }

// Ending says how the reaped process ended.
func (p *Process) Ending() string {
	if p.statusIsUnknown {
		return "its exit status is unknown"
	}
	if p.status.Signaled() {
		return "killed by " + unix.SignalName(p.status.Signal())
	}
	return fmt.Sprintf("exit status %d", p.status.ExitStatus())
}
