package runners

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/handlers/attempt"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
)

// Func is a Go handler.
type Func func(ctx context.Context, job *jobs.Job, policy jobs.Policy) error

// graceWhileGrowing is all the time to return that a handler gets when it is ended for its memory.
const graceWhileGrowing = 10 * time.Millisecond

// golang runs functions in the child itself.
type golang struct {
	classless
	funcs  map[string]Func
	memory *ownMemory
	// grace is how long a handler has to return once its context has ended.
	grace time.Duration
}

func (g *golang) Run(task Task) Return {
	began := time.Now()
	g.memory.meter.ResetPeak()
	proc.Hold() // the handler may wait for processes of its own
	defer proc.Resume()

	returned := make(chan *jobs.Failure, 1)
	go call(g.funcs[task.Handler.Name], task, returned)
	var failure *jobs.Failure
	select {
	case failure = <-returned:
	case <-task.Run.Done():
		cause := context.Cause(task.Run)
		select {
		case failure = <-returned:
		case <-time.After(g.graceAfter(cause)):
			return Return{Ending: attempt.EndingOf(cause), Stuck: true}
		}
	}
	// Many handlers return nil when cancelled, so that does not show that the work was done.
	cause := context.Cause(task.Run)
	peak := g.memory.peakOfJob()
	switch {
	case cause != nil:
		return Return{Ending: attempt.EndingOf(cause)}
	case failure != nil:
		return Return{Ending: jobs.Ending{Failure: failure}, KeepsProcesses: true}
	}
	return succeeded(task.Job, time.Since(began), peak>>10)
}

// call sends the handler's failure, or nil, however its goroutine ends.
func call(handler Func, task Task, returned chan<- *jobs.Failure) {
	failure := &jobs.Failure{Message: "the handler called runtime.Goexit", Class: jobs.ClassHandler}
	defer func() {
		if cause := recover(); cause != nil {
			failure = &jobs.Failure{Message: fmt.Sprint("panic: ", cause), Class: jobs.ClassHandler, Trace: string(debug.Stack())}
		}
		returned <- failure
	}()
	if err := handler(task.Run, task.Job, task.Policy); err != nil {
		failure = handlerFailure(err)
	} else {
		failure = nil
	}
}

func (g *golang) graceAfter(cause error) time.Duration {
	if failure, failed := errors.AsType[*jobs.Failure](cause); failed && failure.Class == jobs.ClassMemory {
		return graceWhileGrowing
	}
	return g.grace
}
