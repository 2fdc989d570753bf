package attempt

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/dberr"
	"github.com/queuety-pool/queuety-pool/internal/model"
	"github.com/queuety-pool/queuety-pool/internal/php"
)

// Ran is what came of running a job in PHP.
type Ran struct {
	Result  model.Result
	Working time.Duration
	Wait    time.Duration // set if rate-limiting middleware turned the job away
}

// RunPHP has the plugin run the job. An error is a *model.Failure, for Fail, or why the job was ended.
func (a *Attempt) RunPHP(ctx context.Context, runner *php.Runner, policy model.Policy, deadline *Deadline) (ran Ran, err error) {
	reply, err := runner.Call(ctx, a.request(php.OpRun, policy), func(q *php.Question) php.Answer {
		defer deadline.pause()()
		if q.Turn == nil {
			return a.record(q.Record, nil)
		}
		err := a.persist(func() (err error) {
			ran.Wait, err = a.Session.TakeTurn(a.Job.Handler, q.Turn.Rate())
			return err
		})
		return php.Answer{Lost: err != nil, Limited: ran.Wait > 0}
	})
	if err != nil {
		return ran, err
	}
	ran.Working = time.Duration(reply.WorkingUS) * time.Microsecond
	switch {
	case reply.Lost:
		return ran, dberr.ErrClaimLost
	case reply.Deferred:
		ran.Result = model.Result{Outcome: model.Unstarted}
	case reply.Error != "":
		return ran, &model.Failure{Message: reply.Error, Class: model.ClassHandler}
	default:
		ran.Result = a.remainder(reply.Result, nil)
	}
	return ran, nil
}

func (a *Attempt) request(op string, policy model.Policy) php.Request {
	// The plugin's alarm cuts sleeps short without stopping the job, so it is set beyond our timeout.
	alarm := int64(math.MaxInt32)
	return php.Request{Op: op, Job: a.Job, Context: a.Context, Runtime: &php.Runtime{
		TimeoutSeconds: alarm, MaxAttempts: policy.MaxAttempts, Backoff: []int64{policy.Backoff.Seconds(a.Job.Attempt)},
	}}
}

// record writes what the plugin has decided so far, before it goes on to hooks that rely on it.
func (a *Attempt) record(result *model.Result, cause *model.Failure) php.Answer {
	if result == nil {
		result = &model.Result{}
	}
	fresh := a.remainder(*result, cause)
	if a.persist(func() error { return a.Session.Record(&fresh) }) != nil {
		return php.Answer{Lost: true}
	}
	if a.logged == nil {
		a.logged = map[string]bool{}
	}
	for _, row := range fresh.Logs {
		a.logged[row.Event] = true
	}
	if a.webhooks = fresh.Webhooks; fresh.Outcome != "" {
		a.Written = fresh.Outcome
	}
	return php.Answer{}
}

// remainder leaves out what an earlier pass over this attempt has written, and puts in the true cause.
func (a *Attempt) remainder(result model.Result, cause *model.Failure) model.Result {
	result.Written = result.Written || result.Outcome == a.Written
	result.Logs = slices.DeleteFunc(result.Logs, func(row model.LogRow) bool { return cause != nil && a.logged[row.Event] })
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

// Kind says how much of a failed job's bookkeeping is the plugin's.
type Kind int

// The kinds of failed job.
const (
	PHP        Kind = iota // its class has hooks and a policy
	Unloadable             // a PHP job whose class kills whatever loads it
	Native                 // a Go or executable job
)

// Fail turns a failure that the plugin did not see into an ordinary one: retried, or buried with its
// hooks called. Each way is tried only if the one before it killed PHP: with the handler's class,
// without it, and without the plugin.
func (a *Attempt) Fail(failure *model.Failure, kind Kind, class model.Overrides) model.Result {
	if a.Written == model.Completed && a.Job.WorkflowID == 0 {
		// The job itself had ended; a batch callback is what died.
		a.Log(model.Warn, "PHP died after the job had completed", "job", a.Job.ID, "error", failure.Message)
		a.chore(php.Request{Op: php.OpBatch, ID: a.Job.BatchID})
		return a.remainder(model.Result{Outcome: model.Completed}, nil)
	}
	failure.Final = failure.Final || a.Written == model.Buried
	if a.Site == nil || kind == Native && !a.Job.NeedsSite() {
		return failure.Result(a.Job, a.Policy.For(a.Job, class))
	}
	var err error
	if kind == PHP && a.Written != model.Buried {
		var result model.Result
		if class, err = a.describe(class); err == nil {
			if result, err = a.failInPlugin(failure, class, false); err == nil {
				return result
			}
		}
	}
	if _, unbootable := errors.AsType[*php.BootError](err); !unbootable {
		var result model.Result
		if result, err = a.failInPlugin(failure, class, true); err == nil {
			return result
		}
	}
	result := a.remainder(failure.Result(a.Job, a.Policy.For(a.Job, class)), failure)
	result.Unaided = result.Outcome == model.Buried
	a.Log(model.Error, "the plugin could not settle the job, so it is settled in SQL and no hook, callback or compensation runs",
		"job", a.Job.ID, "handler", a.Job.Handler, "outcome", string(result.Outcome), "error", err.Error())
	return result
}

func (a *Attempt) describe(known model.Overrides) (model.Overrides, error) {
	reply, err := a.call(php.Request{Op: php.OpDescribe, Handler: a.Job.Handler}, nil)
	if err != nil {
		return known, err
	}
	return reply.Class, nil
}

func (a *Attempt) failInPlugin(failure *model.Failure, class model.Overrides, bare bool) (model.Result, error) {
	policy := a.Policy.For(a.Job, class)
	if failure.Final || a.Written == model.Buried {
		policy.MaxAttempts = 1
	}
	request := a.request(php.OpFail, policy)
	request.Bare = bare
	request.Failure = &model.Failure{Message: model.CleanText(failure.Message, model.MaxErrorText), Class: failure.Class}
	request.DurationMS = policy.Timeout.Milliseconds()
	reply, err := a.call(request, failure)
	if err != nil {
		return model.Result{}, err
	}
	if reply.Lost {
		return failure.Result(a.Job, policy), nil // the store will refuse it too
	}
	return a.remainder(reply.Result, failure), nil
}

// Conclude has the plugin count a Go or executable job's success in its batch or workflow.
func (a *Attempt) Conclude(result model.Result, took time.Duration) (model.Result, error) {
	if a.Job.WorkflowID == 0 && a.record(&result, nil).Lost {
		return result, dberr.ErrClaimLost
	}
	request := a.request(php.OpConclude, a.Policy)
	request.DurationMS = took.Milliseconds()
	if _, err := a.call(request, nil); err != nil {
		return result, err
	}
	return a.remainder(model.Result{Outcome: model.Completed, Written: true}, nil), nil
}

func (a *Attempt) chore(request php.Request) {
	if a.Site == nil {
		return
	}
	if _, err := a.call(request, nil); err != nil {
		a.Log(model.Warn, "left for housekeeping", "chore", request.Op, "id", request.ID, "error", err.Error())
	}
}

// call does one piece of bookkeeping, under the pool's own timeout since hooks are the site's code.
func (a *Attempt) call(request php.Request, cause *model.Failure) (*php.Reply, error) {
	// A site cannot boot while its database is away, and that must not pass for a broken site.
	if err := a.persist(a.Session.Renew); err != nil {
		return nil, err
	}
	runner, err := a.Site.Runner(a.ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel, deadline := a.WithTimeout(a.Policy.Timeout)
	defer cancel(nil)
	reply, err := runner.Call(ctx, request, func(q *php.Question) php.Answer {
		defer deadline.pause()()
		return a.record(q.Record, cause)
	})
	if err == nil && reply.Error != "" {
		err = &model.Failure{Message: reply.Error, Class: model.ClassHandler}
	}
	return reply, err
}
