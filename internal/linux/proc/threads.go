package proc

import (
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// PlainChildProcessors is the most that a child without Go handlers uses. It only waits for other
// processes, and each processor would cost it a thread.
const PlainChildProcessors = 2

// spareThreads covers the goroutines that run, or are in a system call, at one time.
const spareThreads = 4

// smallLimit is the RLIMIT_NPROC under which spare threads would leave the one child's job no process.
const smallLimit = 32

// ReserveThreads makes threads ahead of need. Go's runtime dies when it cannot make one, and never
// gives an idle one back, so with these we outlast whoever uses up the limit on processes.
func ReserveThreads() {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err == nil && limit.Cur < smallLimit {
		return
	}
	Reap() // it takes threads for good
	var locked, unlocked sync.WaitGroup
	locked.Add(spareThreads)
	for range spareThreads {
		unlocked.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	unlocked.Wait()
}

// A timer's slack is how late the kernel may let it fire. While a Go program makes system calls, its runtime looks in
// on them every 20 µs, which on a busy machine takes a tenth of the CPU. Go's own timers are no finer than goSlack anyway.
const usualSlack, goSlack = 50 * time.Microsecond, time.Millisecond

// passOnTimerSlack sets the calling thread's, which a forked process inherits.
func passOnTimerSlack(toGoProgram bool) {
	slack := usualSlack
	if toGoProgram {
		slack = goSlack
	}
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0)
}

// RelaxTimers gives this program goSlack. It does nothing in one that is linked with C.
func RelaxTimers() {
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(goSlack), 0)
}
