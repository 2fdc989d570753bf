package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/handlers/attempt"
	"github.com/queuety-pool/queuety-pool/internal/handlers/executable"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// returnAbove is the growth during a job past which Go's free memory goes back to the system at once.
const returnAbove = 16 << 20

// run runs a claimed job to its result. It fails only when the child must leave the job to the parent.
func (c *child) run(job *jobs.Job, claimedAt time.Time) (*ended, error) {
	last := &ended{job: job}
	class := c.classes[job.Handler]
	handler := attempt.Handler{Kind: attempt.Native, Class: class.overrides}
	if c.runsInPHP(job.Handler) {
		handler.Kind = attempt.PHP
	}
	answeredLate := time.Since(claimedAt) >= time.Duration(c.holder.Lease)
	lacksRunner := handler.Kind == attempt.PHP && class.fatal == nil && !c.runnerUsable()
	if c.stopped() || answeredLate || lacksRunner {
		last.result.Outcome = jobs.Unstarted
		return last, nil
	}
	a := c.holder.Begin(context.Background(), job, claimedAt)
	defer a.End()
	a.Context = c.context
	policy := c.holder.Policy.For(job, handler.Class)
	run := a.Start(policy.Timeout)
	defer c.obey(a)()

	startedTicks, started := proc.Now(), time.Now()
	var err error
	switch {
	case job.Oversize():
		err = &jobs.Failure{Class: jobs.ClassPayload, Final: true,
			Message: fmt.Sprintf("the payload has %d bytes; the limit is %d", job.PayloadSize, jobs.MaxPayload)}
	case class.fatal != nil:
		delete(c.classes, job.Handler)
		handler.Kind, err = attempt.Unloadable, class.fatal
	case handler.Kind == attempt.PHP:
		err = c.runPHP(a, run, policy, last)
	default:
		var peakKB int64
		peakKB, err = c.runNative(run, job, policy)
		last.result = jobs.Success(job, time.Since(started), peakKB)
	}
	if last.working == 0 {
		last.working = time.Since(started)
	}
	if stuck, isStuck := errors.AsType[stuckError](err); isStuck {
		c.send(wire.Up{Abandon: &wire.End{JobID: job.ID, Failure: c.endingOf(stuck.cause, last).Failure}})
		return nil, errHandlerStuck
	}
	ending := c.endingOf(err, last)
	if err != nil && !c.goHandlerReturned(job, ending) {
		proc.KillStrays(startedTicks, false)
	}
	run.Stop()

	if last.result, err = a.Finish(ending, handler); err != nil {
		c.send(wire.Up{Abandon: &wire.End{JobID: job.ID, Failure: ending.Failure, Result: ending.Result, Unwritten: true}})
		return nil, fmt.Errorf("leaving with a result unwritten: %w", err)
	}
	c.measure(job)
	return last, nil
}

// obey has the attempt follow the parent's orders, and guard its own memory if the parent dies, until stop is called.
func (c *child) obey(a *attempt.Attempt) (stop func()) {
	c.deliver(nil, func(end *wire.End) {
		switch {
		case end.JobID != a.Job.ID:
		case end.Failure != nil:
			a.Interrupt(end.Failure)
		default:
			a.Release()
		}
	})
	ceiling := c.ceiling
	stopGuarding := context.AfterFunc(c.parent, func() {
		guardMemory(a.Lifetime(), a.Interrupt, ceiling, "ended to keep memory from running out after the pool's parent had died")
	})
	return func() {
		stopGuarding()
		c.deliver(nil, nil)
	}
}

func (c *child) endingOf(err error, last *ended) jobs.Ending {
	switch {
	case err == nil:
		return jobs.Ending{Result: new(last.result)}
	case proc.OutOfRoom(err):
		c.log.Warn("the job's process could not be started, which costs it no attempt", "job", last.job.ID, "error", err.Error())
		time.Sleep(c.holder.Lease.Renew()) // trying again at once would only spin
		return jobs.Ending{Result: &jobs.Result{Outcome: jobs.Unstarted}}
	}
	ending := attempt.EndingOf(err)
	if ending.Failure != nil {
		ending.Failure.Duration = last.working
	}
	return ending
}

// goHandlerReturned says that the job failed by its own word, so that any process which it has left is meant to stay.
func (c *child) goHandlerReturned(job *jobs.Job, ending jobs.Ending) bool {
	return c.handlers[job.Handler] != nil && ending.Failure != nil && ending.Failure.Class == jobs.ClassHandler
}

func (c *child) runPHP(a *attempt.Attempt, run *attempt.Run, policy jobs.Policy, last *ended) error {
	runner, err := c.site.Process(run)
	if err != nil {
		return errors.New("the site did not load: " + err.Error())
	}
	ran, err := a.RunPHP(run, runner, policy)
	last.result, last.working = ran.Result, ran.Working
	if ran.Wait > 0 {
		last.deferral = &jobs.Deferral{Job: a.Job.Candidate, Reason: jobs.RateLimited, Wait: ran.Wait}
	}
	return err
}

func (c *child) runNative(ctx context.Context, job *jobs.Job, policy jobs.Policy) (peakKB int64, err error) {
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

func handlerFailure(err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*jobs.Failure](err); ok {
		return failure
	}
	return &jobs.Failure{Message: jobs.CleanText(err.Error(), jobs.MaxErrorText), Class: jobs.ClassHandler}
}

// measure notes what the job has left in memory.
func (c *child) measure(job *jobs.Job) {
	if len(job.Payload) > returnAbove/4 && !job.NeedsSite() {
		job.Payload = nil
		debug.FreeOSMemory()
		c.memory.Go, _ = c.meter.Read()
	}
	if c.site != nil {
		if runner := c.site.Current(); runner != nil {
			c.memory.PHP = runner.Heap()
		}
	}
}
