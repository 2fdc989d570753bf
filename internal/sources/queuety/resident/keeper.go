// Package resident keeps an executable handler running in a worker, and gives it one job after another.
package resident

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// A process is killed if it has not read its input startTime after its start, or returnTime after its next job has come.
	startTime, returnTime = 2 * time.Minute, 10 * time.Second
	// slowStart is how long the worker waits for a start. It then turns to other jobs, as after one that has failed.
	slowStart = 10 * time.Second
	// afterglow is how long after its answer a process's output still counts as the job's, if no other job comes.
	afterglow = time.Second
	// After a failed start, the pause doubles from firstPause to longestPause, and the next process must last for trialTime.
	firstPause, longestPause, trialTime = 250 * time.Millisecond, 10 * time.Second, time.Second
	// A process that ends without having had a job has failed to start, unless it has lasted for healthyAfter.
	healthyAfter = 10 * time.Second
)

// Config is one handler.
type Config struct {
	Name, Path string
	// Log gets its lines, from Level up.
	Log   *slog.Logger
	Level slog.Level
	// Changed is called when IsDown or IsSlow has.
	Changed func()
}

// state is what the keeper's process is doing.
type state int

const (
	awaited state = iota // it is starting, or is being replaced
	ready
	busy
	failed // the last start has, and the next is waited for or under way
)

// Keeper has one process of a handler at a time, and starts the next when that ends. It never gives up.
// One goroutine gives it jobs, and another of its own looks after the process.
type Keeper struct {
	config   Config
	lifetime context.Context
	stop     context.CancelFunc
	stopped  chan struct{}
	ran      chan Ran

	mu    sync.Mutex
	state state
	// isSlow says that a start has taken slowStart, and failure is why the last has failed.
	isSlow  bool
	failure error
	// changed is closed and replaced with each change to those.
	changed chan struct{}
	// job is set from Run until its goroutine takes it, which wake has that do.
	job  *Job
	wake context.CancelFunc
	// size and growth are those of the process's gauge.
	size, growth int64
}

// Keep starts the first process.
func Keep(config Config) *Keeper {
	k := &Keeper{config: config, stopped: make(chan struct{}), ran: make(chan Ran), changed: make(chan struct{})}
	k.lifetime, k.stop = context.WithCancel(context.Background())
	go k.keep()
	return k
}

// Stop lets the process exit, and returns once it has. No job may be running.
func (k *Keeper) Stop() {
	k.stop()
	<-k.stopped
}

// IsReady reports whether a job could start now.
func (k *Keeper) IsReady() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.state == ready
}

// IsDown reports whether it is not worth waiting for that.
func (k *Keeper) IsDown() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.isDown()
}

func (k *Keeper) isDown() bool { return k.state == failed || k.isSlow }

// IsSlow reports whether it is down only since its start takes long.
func (k *Keeper) IsSlow() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.isSlow
}

// Memory is the size of the process, and how much of that its jobs after the first have left.
func (k *Keeper) Memory() (size, growth int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.size, k.growth
}

// Await returns once it is ready or down, or ctx ends.
func (k *Keeper) Await(ctx context.Context) {
	_ = k.await(ctx, func() bool { return k.state == ready || k.isDown() })
}

// AwaitStart also waits for a slow start, and returns why that has failed.
func (k *Keeper) AwaitStart(ctx context.Context) error {
	return k.await(ctx, func() bool { return k.state == ready || k.state == failed })
}

func (k *Keeper) await(ctx context.Context, isOver func() bool) error {
	for {
		k.mu.Lock()
		over, failure, changed := isOver(), k.failure, k.changed
		k.mu.Unlock()
		if over {
			return failure
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// change makes one under the lock, and tells of it.
func (k *Keeper) change(do func()) {
	k.mu.Lock()
	wasDown, wasSlow := k.isDown(), k.isSlow
	do()
	close(k.changed)
	k.changed = make(chan struct{})
	isNews := k.isDown() != wasDown || k.isSlow != wasSlow
	k.mu.Unlock()
	if isNews {
		k.config.Changed()
	}
}

// Run runs a job, if the process is still ready.
func (k *Keeper) Run(job Job) Ran {
	var isTaken bool
	k.change(func() {
		if isTaken = k.state == ready; isTaken {
			k.state, k.job = busy, &job
			k.wake()
		}
	})
	switch {
	case isTaken:
		return <-k.ran
	case job.Ctx.Err() != nil:
		return Ran{EndedBy: context.Cause(job.Ctx)}
	}
	return Ran{IsUntouched: true}
}
