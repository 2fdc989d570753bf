package proc

import (
	"runtime"
	"sync"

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
