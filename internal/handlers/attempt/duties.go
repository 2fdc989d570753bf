package attempt

import (
	"errors"

	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/handlers/plugin"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// resumeWorkflow has the plugin do what follows from a step's end, and was left undone.
func (a *Attempt) resumeWorkflow(result jobs.Result) jobs.Result {
	err := a.perform(jobs.DutyWorkflow, a.request(plugin.OpWorkflow, a.Policy))
	if _, unbootable := errors.AsType[*php.BootError](err); unbootable {
		return handOver(jobs.AfterLease)
	}
	return result
}

// tellBatch counts a member that has ended, and runs the callbacks that this makes due, each in its own time.
func (a *Attempt) tellBatch(result jobs.Result) jobs.Result {
	hasEnded := result.Outcome == jobs.Completed || result.Outcome == jobs.Buried
	if !hasEnded && !a.adopted {
		return result
	}
	if hasEnded && result.Outcome != a.written {
		_ = a.persist(func() error { return a.record(result, nil) })
		result.Written, result.Logs = true, nil
	}
	var owed []jobs.Duty
	_ = a.persist(func() (err error) { owed, err = a.Session.CallbacksOwed(); return err })
	for _, callback := range owed {
		request := a.request(plugin.OpCallback, a.Policy)
		request.Callback = callback
		if _, unbootable := errors.AsType[*php.BootError](a.perform(callback, request)); unbootable {
			return handOver(jobs.AfterLease)
		}
	}
	return result
}

// perform does a duty, unless it is done or has been cut short too often. One that dies by its own
// fault is not begun again.
func (a *Attempt) perform(duty jobs.Duty, request plugin.Request) error {
	if _, err := a.bootSite(); err != nil {
		if !a.haltIfEnded() {
			a.Log.Error("the site does not load, so a callback is left for later", "job", a.Job.ID, "callback", string(duty), "error", err.Error())
		}
		return err
	}
	if !a.mayBegin(duty) {
		return nil
	}
	_, err := a.call(request, nil)
	if _, unbootable := errors.AsType[*php.BootError](err); unbootable || a.halted != nil {
		return err
	}
	if err != nil {
		a.Log.Error("a callback died, and is not run again", "job", a.Job.ID, "callback", string(duty), "error", err.Error())
	}
	_ = a.persist(func() error { return a.Session.EndDuty(duty) })
	return err
}

func (a *Attempt) mayBegin(duty jobs.Duty) bool {
	var try int
	if a.persist(func() (err error) { try, err = a.Session.BeginDuty(duty); return err }) != nil {
		return false
	}
	if try > maxTries {
		a.Log.Error("a callback was cut short every time, and is given up", "job", a.Job.ID, "callback", string(duty), "tries", maxTries)
	}
	return try > 0 && try <= maxTries
}
