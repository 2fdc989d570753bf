package attempt

import (
	"errors"

	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/handlers/plugin"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/store"
)

// fail turns a failure that the plugin did not see into an ordinary one: retried, or buried with its
// hooks called. Each way is tried only if the one before it killed PHP: with the handler's class,
// without it, and without the plugin.
func (a *Attempt) fail(failure *jobs.Failure, handler Handler, standing store.Standing) jobs.Result {
	class := handler.Class
	if a.Site == nil || (handler.Kind == Native && !a.Job.NeedsSite()) {
		return a.remainder(failure.Result(a.Job, a.Policy.For(a.Job, class)), failure)
	}
	var result jobs.Result
	var err error
	if handler.Kind == PHP {
		if class, err = a.describe(class); err == nil {
			request := a.failRequest(failure, class)
			// A child of the first release, or one of the plugin's workers, notes no locks.
			request.GuessLocks, request.OthersLocks = a.adopted && !standing.NotedLocks && a.written == "", standing.OthersLocks
			if result, err = a.failInPlugin(request, failure); err == nil {
				return result
			}
		}
	}
	if _, unbootable := errors.AsType[*php.BootError](err); !unbootable {
		request := a.failRequest(failure, class)
		request.Bare = true
		if result, err = a.failInPlugin(request, failure); err == nil {
			return result
		}
	}
	if a.halted != nil {
		return jobs.Result{}
	}
	failure.Final = failure.Final || a.written == jobs.Buried
	result = a.remainder(failure.Result(a.Job, a.Policy.For(a.Job, class)), failure)
	result.Unaided = result.Outcome == jobs.Buried
	a.Log.Error("the plugin could not settle the job, so it is settled in SQL and no hook or compensation runs",
		"job", a.Job.ID, "handler", a.Job.Handler, "outcome", string(result.Outcome), "error", err.Error())
	return result
}

// resumeBurial puts a job that is already buried through the plugin's path again, for what follows the row's move.
func (a *Attempt) resumeBurial(handler Handler, standing store.Standing) jobs.Result {
	failure := a.burial
	if failure == nil {
		failure = &jobs.Failure{Message: standing.Error, Class: jobs.ClassHandler}
	}
	failure.Final = true
	if standing.BurialLogged {
		a.noteLogged("buried")
	}
	if !a.mayBegin(jobs.DutyBurial) {
		result := a.remainder(failure.Result(a.Job, a.Policy), failure)
		result.Unaided = true // it ends the workflow or state machine, if that is still to be done
		return result
	}
	if a.hookDied {
		handler.Kind = Unloadable
	}
	return a.fail(failure, handler, standing)
}

func (a *Attempt) describe(known jobs.Overrides) (jobs.Overrides, error) {
	reply, err := a.call(plugin.Request{Op: plugin.OpDescribe, Handler: a.Job.Handler}, nil)
	if err != nil {
		return known, err
	}
	return reply.Class, nil
}

func (a *Attempt) failRequest(failure *jobs.Failure, class jobs.Overrides) plugin.Request {
	policy := a.Policy.For(a.Job, class)
	if failure.Final || a.written == jobs.Buried {
		policy.MaxAttempts = 1
	}
	request := a.request(plugin.OpFail, policy)
	request.Failure = &jobs.Failure{Message: jobs.CleanText(failure.Message, jobs.MaxErrorText), Class: failure.Class}
	request.DurationMS = policy.Timeout.Milliseconds()
	return request
}

func (a *Attempt) failInPlugin(request plugin.Request, failure *jobs.Failure) (jobs.Result, error) {
	reply, err := a.call(request, failure)
	if err != nil {
		a.blameHook(EndingOf(err).Failure)
		return jobs.Result{}, err
	}
	return a.remainder(reply.Result, failure), nil
}
