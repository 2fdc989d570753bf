package attempt

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/handlers/plugin"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/store"
)

// Ran is what came of running a job in PHP.
type Ran struct {
	Result  jobs.Result
	Working time.Duration
	Wait    time.Duration // set if rate-limiting middleware turned the job away
}

// RunPHP has the plugin run the job. An error is a *jobs.Failure, or why the job was cut short.
func (a *Attempt) RunPHP(run *Run, runner *php.Process, policy jobs.Policy) (ran Ran, err error) {
	reply, err := a.converse(run, runner, a.request(plugin.OpRun, policy), func(q *plugin.Question) plugin.Answer {
		switch {
		case q.Turn != nil:
			err := a.persistFor(run, func() (err error) {
				ran.Wait, err = a.Session.TakeTurn(a.Job.Handler, q.Turn.Rate())
				return err
			})
			return plugin.Answer{Lost: err != nil, Limited: ran.Wait > 0}
		case q.Lock != nil:
			a.holdsLocks = true
			return plugin.Answer{Lost: a.persistFor(run, func() error { return a.Session.NoteLock(q.Lock.Table, q.Lock.Owner) }) != nil}
		case q.Outage:
			err := a.persistFor(run, a.renew)
			return plugin.Answer{Lost: err != nil, Outage: a.Session.MetOutageSince(a.began)}
		}
		wasBuried := a.isBuried()
		answer := a.answerRecord(run, q.Record, nil)
		if a.isBuried() && !wasBuried {
			run.setTimeout(a.Policy.Timeout) // the hooks of a burial get their own time
		}
		return answer
	})
	if err != nil {
		return ran, err
	}
	ran.Working = time.Duration(reply.WorkingUS) * time.Microsecond
	switch {
	case reply.Lost:
		return ran, a.halted
	case reply.Deferred:
		ran.Result = jobs.Result{Outcome: jobs.Unstarted}
	case reply.Cut != "":
		return ran, errors.New(reply.Cut)
	case reply.Error != "":
		return ran, &jobs.Failure{Message: reply.Error, Class: jobs.ClassHandler}
	default:
		ran.Result = a.remainder(reply.Result, nil)
	}
	return ran, nil
}

// converse is a call to PHP, with what any may come to: compensations, and a statement that is refused.
func (a *Attempt) converse(run *Run, runner *php.Process, request plugin.Request, answer func(*plugin.Question) plugin.Answer) (*plugin.Reply, error) {
	var begun *plugin.Compensation
	request.DeadCompensations = a.deadCompensations
	reply, err := plugin.Call(run, runner, request, func(q *plugin.Question) plugin.Answer {
		if q.Compensation == nil {
			begun = nil // it has returned, since its place is being written
			return answer(q)
		}
		begun = q.Compensation
		run.setTimeout(a.Policy.Timeout)
		return plugin.Answer{}
	})
	if failure, died := errors.AsType[*jobs.Failure](err); died && begun != nil {
		a.deadCompensations = append(a.deadCompensations, *begun)
		a.Log.Error(DeadCompensation, "job", a.Job.ID, "workflow", begun.Workflow, "index", begun.Index, "error", failure.Message)
	}
	if err == nil && reply.Refusal != "" {
		a.Failed(fmt.Errorf("%w: %s", dberr.ErrUnusable, reply.Refusal))
	}
	return reply, err
}

// DeadCompensation is what to say of one that has killed PHP or run out of time.
const DeadCompensation = "a compensation died, and is not run again; the others go on"

func (a *Attempt) request(op string, policy jobs.Policy) plugin.Request {
	// The plugin's alarm cuts sleeps short without stopping the job, so it is set beyond our timeout.
	alarm := int64(math.MaxInt32)
	return plugin.Request{Op: op, Job: a.Job, Context: a.Context, Mark: store.Mark(a.Session.Owner()), Runtime: &plugin.Runtime{
		TimeoutSeconds: alarm, MaxAttempts: policy.MaxAttempts, Backoff: []int64{policy.Backoff.Seconds(a.Job.Attempt)},
	}}
}

// answerRecord writes what the plugin has decided so far, before it goes on to hooks that rely on it.
func (a *Attempt) answerRecord(run *Run, result *jobs.Result, cause *jobs.Failure) plugin.Answer {
	if result == nil {
		result = &jobs.Result{}
	}
	fresh := a.remainder(*result, cause)
	return plugin.Answer{Lost: a.persistFor(run, func() error { return a.record(fresh, cause) }) != nil}
}

// record writes a result while the claim stays held.
func (a *Attempt) record(result jobs.Result, cause *jobs.Failure) error {
	progress, err := a.Session.Record(&result)
	if err != nil {
		return err
	}
	if progress.Unlogged != nil {
		a.Log.Error(Unlogged, "job", a.Job.ID, "error", progress.Unlogged.Error())
	}
	for _, row := range result.Logs {
		a.noteLogged(row.Event)
	}
	a.webhooks = result.Webhooks
	if result.Outcome != "" {
		a.written = result.Outcome
	}
	if result.Outcome == jobs.Buried {
		a.burial = cause
		if cause == nil {
			a.burial = &jobs.Failure{Message: result.Error, Class: jobs.ClassHandler}
		}
	}
	return nil
}

// isBuried also holds for a branch of a for-each, which is logged first and then buried by its workflow.
func (a *Attempt) isBuried() bool { return a.written == jobs.Buried || a.logged["buried"] }

func (a *Attempt) noteLogged(event string) {
	if a.logged == nil {
		a.logged = map[string]bool{}
	}
	a.logged[event] = true
}

// Unlogged is what to say of a commit that had to leave out its log rows.
const Unlogged = "the database refused a job's log rows, so they are left out"

// remainder leaves out what an earlier pass over this attempt has written, and puts in the true cause.
func (a *Attempt) remainder(result jobs.Result, cause *jobs.Failure) jobs.Result {
	result.Written = result.Written || result.Outcome == a.written
	result.Logs = slices.DeleteFunc(result.Logs, func(row jobs.LogRow) bool { return cause != nil && a.logged[row.Event] })
	hooks := slices.Clone(a.webhooks)
	for _, event := range result.Webhooks {
		if !slices.Contains(hooks, event) {
			hooks = append(hooks, event)
		}
	}
	result.Webhooks = hooks
	if cause == nil {
		return result
	}
	result.Error = cause.Message
	for i, row := range result.Logs {
		if row.ErrorClass != "" {
			result.Logs[i] = cause.Result(a.Job, a.Policy).Logs[0]
			result.Logs[i].Event = row.Event
		}
	}
	return result
}
