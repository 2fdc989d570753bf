package resident

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/logonce"
	"github.com/queuety-pool/queuety-pool/internal/pace"
)

// This file is the keeper's own goroutine, which goes from one process to the next.

func (k *Keeper) keep() {
	defer close(k.stopped)
	var logged logonce.Reason
	for failures := 0; k.lifetime.Err() == nil; {
		failure := k.useOneProcess(failures > 0)
		if k.lifetime.Err() != nil {
			return
		}
		if failure == nil {
			failures, logged = 0, logonce.Reason{}
			continue
		}
		if logged.IsNew(failure.why.Error()) {
			k.config.Log.Error("a resident handler does not start, so its jobs wait; it is tried again",
				"handler", k.config.Name, "error", failure.why.Error(), "stderr", failure.lastWords)
		}
		k.change(func() { k.state, k.isSlow, k.failure = failed, false, failure })
		pace.Sleep(k.lifetime, pace.Doubled(firstPause, min(failures, 10), longestPause))
		failures++
	}
}

// startFailure is why a process has been of no use.
type startFailure struct {
	why       error
	lastWords string
}

func (f *startFailure) Error() string {
	return strings.TrimSuffix(f.why.Error()+": "+f.lastWords, ": ")
}

// useOneProcess starts one, and returns once that has ended. It is nil unless the start has failed.
func (k *Keeper) useOneProcess(isOnTrial bool) *startFailure {
	p, err := start(k.config)
	if err != nil {
		return &startFailure{why: err}
	}
	defer p.close()
	defer p.kill()
	if err := k.awaitStart(p, isOnTrial); err != nil {
		return &startFailure{err, p.lastWords()}
	}
	readyAt := time.Now()
	err = k.serve(p)
	switch {
	case k.lifetime.Err() != nil:
		p.letExit()
	case p.lastJob == 0 && time.Since(readyAt) < healthyAfter:
		return &startFailure{err, p.lastWords()}
	case errors.Is(err, errEndedInJob):
	case errors.Is(err, errExited) && p.Succeeded():
		k.config.Log.Debug("a resident handler has exited, and is started again", "handler", k.config.Name)
	default:
		k.config.Log.Warn("a resident handler is started again", "handler", k.config.Name, "why", err.Error(), "after_job", p.lastJob)
	}
	return nil
}

func (k *Keeper) awaitStart(p *process, isOnTrial bool) (err error) {
	slowly, cancel := context.WithTimeout(context.Background(), slowStart)
	defer cancel()
	noteSlowness := func() {
		if !isOnTrial {
			k.config.Log.Warn("a resident handler has not read its standard input yet, so this worker runs none of its jobs", "handler", k.config.Name, "after", slowStart.String())
			k.change(func() { k.isSlow = true })
		}
	}
	proc.Interruptibly(slowly, noteSlowness, func() { err = p.beginLine(k.lifetime, startTime) })
	if err == nil && isOnTrial {
		trial, cancel := context.WithTimeout(k.lifetime, trialTime)
		defer cancel()
		if err = p.idle(trial); err == nil {
			k.config.Log.Info("a resident handler starts again", "handler", k.config.Name)
		}
	}
	p.gauge.read()
	return err
}

// serve gives a process that has started one job after another, until it is unfit or the keeper is stopped.
func (k *Keeper) serve(p *process) error {
	idling := k.offer(p)
	for {
		job, unfit := k.awaitJob(idling, p)
		if job == nil {
			return unfit
		}
		ran := Ran{IsUntouched: true}
		if unfit == nil {
			ran, unfit = p.run(*job)
		}
		// The worker may turn to its next job as soon as it has this one's end.
		if unfit == nil {
			idling = k.offer(p)
		} else {
			k.change(func() { k.state, k.growth = awaited, 0 })
		}
		k.ran <- ran
		if unfit != nil {
			return unfit
		}
	}
}

// offer has the process count as ready. The context ends when a job comes.
func (k *Keeper) offer(p *process) (idling context.Context) {
	k.change(func() {
		idling, k.wake = context.WithCancel(k.lifetime)
		k.state, k.isSlow, k.failure = ready, false, nil
		k.size, k.growth = p.gauge.size, p.gauge.growth()
	})
	return idling
}

// awaitJob may return both, if the process has become unfit just as the job came.
func (k *Keeper) awaitJob(idling context.Context, p *process) (job *Job, unfit error) {
	afterJob, cancel := context.WithTimeout(idling, afterglow)
	defer cancel()
	if unfit = p.idle(afterJob); unfit == nil && idling.Err() == nil {
		p.creditNoJob()
		unfit = p.idle(idling)
	}
	k.change(func() {
		k.wake()
		job, k.job = k.job, nil
		if job == nil {
			k.state = awaited
		}
	})
	return job, unfit
}
