package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
)

var errHandlerStuck = errors.New("a handler did not return after its context had ended")

type stuckError struct{ cause error }

func (e stuckError) Error() string { return e.cause.Error() }

func (c *child) runGo(ctx context.Context, handler Handler, job *jobs.Job, policy jobs.Policy) (peakKB int64, err error) {
	proc.Hold() // the handler may wait for processes of its own
	defer proc.Resume()
	returned := make(chan error, 1)
	go func() {
		var failure error = &jobs.Failure{Message: "the handler called runtime.Goexit", Class: jobs.ClassHandler}
		defer func() {
			if cause := recover(); cause != nil {
				failure = &jobs.Failure{Message: fmt.Sprint("panic: ", cause), Class: jobs.ClassHandler, Trace: string(debug.Stack())}
			}
			returned <- failure
		}()
		failure = handlerFailure(handler(ctx, Job{
			ID: job.ID, Queue: job.Queue, Handler: job.Handler, Payload: job.Payload, Attempt: job.Attempt, MaxAttempts: policy.MaxAttempts,
		}))
	}()
	select {
	case err = <-returned:
	case <-ctx.Done():
		grace := c.holder.Lease.Grace()
		if failure, ok := errors.AsType[*jobs.Failure](context.Cause(ctx)); ok && failure.Class == jobs.ClassMemory {
			grace = 10 * time.Millisecond // it is still growing
		}
		select {
		case err = <-returned:
		case <-time.After(grace):
			return 0, stuckError{context.Cause(ctx)}
		}
	}
	if cause := context.Cause(ctx); cause != nil {
		// Many handlers return nil when cancelled, so that does not show that the work was done.
		err = cause
	}
	before := c.memory.Go
	current, peak := c.meter.Read()
	c.memory.Go = current
	if current-before > returnAbove {
		debug.FreeOSMemory()
		c.memory.Go, _ = c.meter.Read()
	}
	// The peak as a fresh worker would have had it, without what earlier jobs have left.
	return (c.fresh + max(peak-before, 0)) >> 10, err
}
