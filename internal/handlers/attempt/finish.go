package attempt

import (
	"errors"
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/handlers/plugin"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/store"
)

// Kind says how much of a job's bookkeeping is the plugin's.
type Kind int

// The kinds of job.
const (
	PHP        Kind = iota // its class has hooks and a policy
	Unloadable             // a PHP job whose class kills whatever loads it
	Native                 // a Go or executable job
)

// Handler is what is known of the job's handler.
type Handler struct {
	Kind  Kind
	Class jobs.Overrides
}

// maxRefunds is how often one attempt is given back. A job that is cut short every time, as one that
// causes the outage itself is, then fails like any other.
const maxRefunds = 5

// Finish does all that must come between the end of a run and the release of its row, and returns
// what to settle the job with. Every ending takes this path, in the job's own worker or in whoever
// has adopted it; each step may be done again, so one that is cut short is taken up by the next holder.
//
// An error says that the database did not take a write, and the claim is still held.
func (a *Attempt) Finish(ending jobs.Ending, handler Handler) (jobs.Result, error) {
	ending = a.clearLeftovers(ending, handler)
	var result jobs.Result
	if ending.Result != nil {
		result = a.conclude(*ending.Result, handler)
	} else {
		result = a.recover(ending, handler)
	}
	if a.Job.BatchID != 0 && result.HandOver == 0 {
		result = a.tellBatch(result)
	}
	switch {
	case a.halted == nil:
		return result, nil
	case errors.Is(a.halted, dberr.ErrClaimLost):
		return jobs.Result{Outcome: jobs.Released}, nil // the store will refuse it too
	case errors.Is(a.halted, ErrReleased):
		a.Log.Warn("what must follow the job's run is left for another pool to finish", "job", a.Job.ID, "handler", a.Job.Handler)
		return handOver(jobs.AtOnce), nil
	}
	return result, a.halted
}

// handOver counts as nothing, since whoever finishes the job accounts for it.
func handOver(when jobs.HandOver) jobs.Result {
	return jobs.Result{Outcome: jobs.Unstarted, HandOver: when}
}

// clearLeftovers ends what the run has left in the server, which would get in the way of the next.
func (a *Attempt) clearLeftovers(ending jobs.Ending, handler Handler) jobs.Ending {
	switch {
	case a.formerOwner != 0:
		a.endStatements(a.formerOwner)
	case ending.Result == nil && handler.Kind != Native:
		a.endStatements(a.Session.Owner())
	}
	// A lock on the claims that outlives the job is not its own, and it has most likely been waiting for it.
	if timedOut := ending.Failure != nil && ending.Failure.Class == jobs.ClassTimeout; timedOut && dberr.Locked(a.renew()) {
		ending = jobs.Ending{Cut: "it timed out while someone else had the tables locked"}
	}
	if a.holdsLocks {
		_ = a.persist(a.Session.FreeLocks)
	}
	return ending
}

// conclude has the plugin move the workflow on after a step that ran outside PHP.
func (a *Attempt) conclude(result jobs.Result, handler Handler) jobs.Result {
	isNativeStep := handler.Kind == Native && a.Job.WorkflowID != 0
	if !isNativeStep || result.Outcome != jobs.Completed || result.Written {
		return result
	}
	request := a.request(plugin.OpConclude, a.Policy)
	if len(result.Logs) > 0 && result.Logs[0].DurationMS != nil {
		request.DurationMS = *result.Logs[0].DurationMS
	}
	if _, err := a.call(request, nil); err != nil {
		return a.recover(EndingOf(err), handler)
	}
	if len(a.deadCompensations) > 0 {
		return a.resumeWorkflow(jobs.Result{Outcome: jobs.Completed, Written: true})
	}
	return jobs.Result{Outcome: jobs.Completed, Written: true}
}

// EndingOf is the ending of a run that returned an error.
func EndingOf(err error) jobs.Ending {
	if failure, failed := errors.AsType[*jobs.Failure](err); failed {
		return jobs.Ending{Failure: failure}
	}
	if dberr.Permanent(err) {
		return jobs.Ending{Failure: Refusal(err)}
	}
	return jobs.Ending{Cut: err.Error()}
}

// Refusal is the failure of a job whose write the database will not take.
func Refusal(err error) *jobs.Failure {
	return &jobs.Failure{Message: "the database refused a write for the job: " + err.Error(), Class: jobs.ClassRefused}
}

// recover decides the outcome of a run that did not return one, by how far it had come.
func (a *Attempt) recover(ending jobs.Ending, handler Handler) jobs.Result {
	failure := ending.Failure
	usesPlugin := a.Site != nil && (handler.Kind != Native || a.Job.NeedsSite())
	if failure != nil && !usesPlugin && !a.adopted {
		return failure.Result(a.Job, a.Policy.For(a.Job, handler.Class)) // the usual failure, which costs no statement
	}
	var standing store.Standing
	if a.persist(func() (err error) { standing, err = a.Session.Standing(); return err }) != nil {
		return jobs.Result{}
	}
	if !a.adopted {
		a.blameHook(failure)
	}
	var result jobs.Result
	switch {
	case standing.Running && failure == nil && standing.Refunds < maxRefunds:
		return a.refund(ending.Cut)
	case standing.Running && failure == nil:
		result = a.fail(tooManyRefunds(ending.Cut), handler, standing)
	case standing.Running:
		result = a.fail(failure, handler, standing)
	case a.written == jobs.Buried && standing.Status == string(jobs.Buried):
		result = a.resumeBurial(handler, standing)
	default:
		result = a.asItStands(standing)
	}
	if a.Job.WorkflowID != 0 && a.Site != nil && result.Outcome != jobs.Retried && !result.Unaided {
		return a.resumeWorkflow(result)
	}
	return result
}

// blameHook notes that PHP has died after the burial was written. Unless that was a compensation,
// a hook has killed it, so that is not run again.
func (a *Attempt) blameHook(failure *jobs.Failure) {
	if isDeath(failure) && a.isBuried() && !a.hookDied && len(a.deadCompensations) == 0 {
		a.hookDied = true
		a.Log.Error("a hook died after the job had been buried", "job", a.Job.ID, "handler", a.Job.Handler, "error", failure.Message)
	}
}

// isDeath tells a failure that ended PHP from an error that PHP has reported.
func isDeath(failure *jobs.Failure) bool {
	return failure != nil && failure.Class != jobs.ClassHandler && failure.Class != jobs.ClassRefused
}

func (a *Attempt) refund(why string) jobs.Result {
	if why != "" {
		a.Log.Warn("job ended, and its attempt is refunded", "job", a.Job.ID, "handler", a.Job.Handler, "reason", why)
	}
	return jobs.Result{Outcome: jobs.Released}
}

func tooManyRefunds(why string) *jobs.Failure {
	message := fmt.Sprintf("the attempt was cut short and refunded %d times, and now again", maxRefunds)
	if why != "" {
		message += ": " + why
	}
	return &jobs.Failure{Message: message, Class: jobs.ClassRefunds}
}

// asItStands is the result of a job whose row has been moved already: by its holder, its workflow or an operator.
func (a *Attempt) asItStands(standing store.Standing) jobs.Result {
	outcome := jobs.Outcome(standing.Status)
	endedByWorkflow := a.Job.WorkflowID != 0 && (outcome == jobs.Completed || outcome == jobs.Buried)
	switch {
	case endedByWorkflow:
		return a.remainder(jobs.Result{Outcome: outcome, Written: true, Error: standing.Error}, nil)
	case a.written == jobs.Completed:
		return a.remainder(jobs.Result{Outcome: jobs.Completed, Webhooks: []string{jobs.HookCompleted}}, nil)
	}
	return jobs.Result{Outcome: jobs.Released} // the store refuses it, and drops the claim
}
