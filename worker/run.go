package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/attempt"
	"github.com/queuety-pool/queuety-pool/internal/dberr"
	"github.com/queuety-pool/queuety-pool/internal/executable"
	"github.com/queuety-pool/queuety-pool/internal/model"
	"github.com/queuety-pool/queuety-pool/internal/proc"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// returnAbove is the growth during a job past which Go's free memory goes back to the system at once.
const returnAbove = 16 << 20

// run runs a claimed job to its result. It fails only when a Go handler cannot be stopped.
func (c *child) run(job *model.Job, claimedAt time.Time) (*ended, error) {
	last := &ended{job: job}
	class := c.classes[job.Handler]
	kind := attempt.Native
	if c.runsInPHP(job.Handler) {
		kind = attempt.PHP
	}
	// A commit that took most of the lease to be answered must not start the job either.
	if c.stopped() || time.Since(claimedAt) >= time.Duration(c.holder.Lease) || kind == attempt.PHP && class.fatal == nil && !c.runnerUsable() {
		last.result.Outcome = model.Unstarted
		return last, nil
	}
	a := c.holder.Begin(context.Background(), job, claimedAt)
	defer a.End()
	a.Context = c.context

	startedTicks, started := proc.Now(), time.Now()
	var peakKB int64
	var err error
	switch {
	case job.Oversize():
		err = &model.Failure{Class: model.ClassPayload, Final: true,
			Message: fmt.Sprintf("the payload has %d bytes; the limit is %d", job.PayloadSize, model.MaxPayload)}
	case class.fatal != nil:
		delete(c.classes, job.Handler)
		kind, err = attempt.Unloadable, class.fatal
	default:
		peakKB, err = c.handle(a, kind, class.overrides, last)
	}
	if last.working == 0 {
		last.working = time.Since(started)
	}
	if proc.OutOfRoom(err) {
		c.log(model.Warn, "the job's process could not be started, which costs it no attempt", "job", job.ID, "error", err.Error())
		time.Sleep(c.holder.Lease.Renew()) // trying again at once would only spin
		last.result.Outcome = model.Unstarted
		return last, nil
	}
	if err == nil && kind == attempt.Native {
		if last.result = model.Success(job, last.working, peakKB); job.NeedsSite() {
			last.result, err = a.Conclude(last.result, last.working)
		}
	}
	if err != nil {
		if stuck, ok := errors.AsType[stuckError](err); ok {
			failure, _ := errors.AsType[*model.Failure](stuck.cause)
			c.send(wire.Up{Abandon: &wire.End{JobID: job.ID, Failure: timed(failure, last.working)}})
			return nil, errHandlerStuck
		}
		if failure, ok := errors.AsType[*model.Failure](err); !ok || c.handlers[job.Handler] == nil || failure.Class != model.ClassHandler {
			proc.KillStrays(startedTicks, false)
		}
		last.result = c.resultOf(err, a, kind, class.overrides, last.working)
	}
	c.measure(job)
	return last, nil
}

// handle runs the handler under the job's timeout and the parent's orders.
func (c *child) handle(a *attempt.Attempt, kind attempt.Kind, class model.Overrides, last *ended) (peakKB int64, err error) {
	job := a.Job
	policy := c.holder.Policy.For(job, class)
	ctx, cancel, deadline := a.WithTimeout(policy.Timeout)
	defer cancel(nil)
	c.deliver(nil, func(end *wire.End) {
		if end.JobID == job.ID && end.Failure != nil {
			cancel(end.Failure)
		} else if end.JobID == job.ID {
			a.Release()
		}
	})
	defer c.deliver(nil, nil)
	ceiling := c.ceiling
	defer context.AfterFunc(c.parent, func() {
		guardMemory(ctx, cancel, ceiling, "ended to keep memory from running out after the pool's parent had died")
	})()

	if kind == attempt.PHP {
		runner, err := c.holder.Site.Runner(ctx)
		if err != nil {
			return 0, attempt.ErrReleased
		}
		ran, err := a.RunPHP(ctx, runner, policy, deadline)
		if last.result, last.working = ran.Result, ran.Working; ran.Wait > 0 {
			last.deferral = &model.Deferral{Job: job.Candidate, Reason: model.RateLimited, Wait: ran.Wait}
		}
		return 0, err
	}
	// An executable's peak starts from ours at the fork, so it needs the reset too.
	c.meter.ResetPeak()
	if handler := c.handlers[job.Handler]; handler != nil {
		return c.runGo(ctx, handler, job, policy)
	}
	if path := executable.Find(c.config.HandlersDir, job.Handler); path != "" {
		peakKB, err = executable.Run(ctx, path, job, c.log)
		if err != nil && ctx.Err() == nil && !proc.OutOfRoom(err) {
			err = handlerFailure(err)
		}
		return peakKB, err
	}
	return 0, handlerFailure(fmt.Errorf("unknown handler %q: no Go handler or executable has that name, and there is no site", job.Handler))
}

type stuckError struct{ cause error }

func (e stuckError) Error() string { return e.cause.Error() }

func (c *child) runGo(ctx context.Context, handler Handler, job *model.Job, policy model.Policy) (peakKB int64, err error) {
	proc.Hold() // the handler may wait for processes of its own
	defer proc.Resume()
	returned := make(chan error, 1)
	go func() {
		var failure error = &model.Failure{Message: "the handler called runtime.Goexit", Class: model.ClassHandler}
		defer func() {
			if cause := recover(); cause != nil {
				failure = &model.Failure{Message: fmt.Sprint("panic: ", cause), Class: model.ClassHandler, Trace: string(debug.Stack())}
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
		if failure, ok := errors.AsType[*model.Failure](context.Cause(ctx)); ok && failure.Class == model.ClassMemory {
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

func handlerFailure(err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*model.Failure](err); ok {
		return failure
	}
	return &model.Failure{Message: model.CleanText(err.Error(), model.MaxErrorText), Class: model.ClassHandler}
}

func timed(failure *model.Failure, took time.Duration) *model.Failure {
	if failure != nil {
		failure.Duration = took
	}
	return failure
}

func (c *child) resultOf(err error, a *attempt.Attempt, kind attempt.Kind, class model.Overrides, took time.Duration) model.Result {
	if failure, ok := errors.AsType[*model.Failure](err); ok {
		return a.Fail(timed(failure, took), kind, class)
	}
	if !errors.Is(err, dberr.ErrClaimLost) {
		c.log(model.Warn, "job ended, and its attempt is refunded", "job", a.Job.ID, "handler", a.Job.Handler, "reason", err.Error())
	}
	if a.Written != "" {
		return model.Result{Outcome: a.Written, Written: true}
	}
	return model.Result{Outcome: model.Released}
}

// measure notes what the job has left in memory.
func (c *child) measure(job *model.Job) {
	if len(job.Payload) > returnAbove/4 && !job.NeedsSite() {
		job.Payload = nil
		debug.FreeOSMemory()
		c.memory.Go, _ = c.meter.Read()
	}
	if c.holder.Site != nil {
		if runner := c.holder.Site.Current(); runner != nil {
			c.memory.PHP = runner.Report.Heap
		}
	}
}
