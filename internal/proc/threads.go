package proc

import (
	"runtime"
	"sync"
)

// PlainChildProcessors is the most that a child without Go handlers uses. It only waits for other
// processes, and each processor would cost it a thread.
const PlainChildProcessors = 2

// spareThreads covers the goroutines that run, or are in a system call, at one time.
const spareThreads = 4

// ReserveThreads makes threads ahead of need. Go's runtime dies when it cannot make one, and never
// gives an idle one back, so with these we outlast whoever uses up the limit on processes.
func ReserveThreads() {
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
