package wordpress

import (
	"encoding/base64"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// retryIfAsked has a job that has failed run again after a backoff, if a rule of --retries allows it another attempt.
// The job has failed in the usual way first, so that the site's listeners have heard of it, and its series has gone on.
func (j *Job) retryIfAsked(failure jobs.Result) jobs.Result {
	if len(j.Policy.Retries) == 0 {
		return failure
	}
	var attempts int
	var group string
	err := j.Persist(func() (err error) {
		attempts, group, err = j.Session.Tries()
		return err
	})
	rule, _ := j.Policy.Retries.For(j.Job.Handler, group)
	if hasBegun := attempts > 0; err != nil || !hasBegun || attempts > rule.Value {
		return failure
	}

	request, err := j.retryRequest(j.Policy.Backoff.Seconds(attempts))
	if err != nil {
		return failure
	}
	request.Failure = &jobs.Failure{Class: jobs.ClassHandler, Message: failure.Error}
	return j.insist(request, func(err error) jobs.Result {
		if isAction := j.Job.Source == names.Actions; err == nil && (!isAction || j.actionStatus() != actions.Failed) {
			failure.Outcome, j.Job.Attempt = jobs.Retried, attempts
		}
		return failure
	})
}

func (j *Job) retryRequest(delayS int64) (Request, error) {
	if j.Job.Source == names.Actions {
		request := j.request(opRetry)
		request.DelayS = delayS
		return request, nil
	}
	request := j.request(OpPutBack)
	err := j.Persist(func() error {
		key, args, err := j.Session.PlanRetry(time.Now().Add(time.Duration(delayS) * time.Second))
		request.Event, request.Args = &key, base64.StdEncoding.EncodeToString(args)
		return err
	})
	return request, err
}
