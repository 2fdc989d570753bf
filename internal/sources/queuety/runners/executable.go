package runners

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/attempt"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/feedback"
)

// executable starts a program for each job.
type executable struct {
	classless
	child *source.Child
}

func (e *executable) Run(task Task) Return {
	began := time.Now()
	e.child.Memory.BeforeProgram()
	ran, err := runProgram(task, e.child.Log)
	took := time.Since(began)
	switch {
	case proc.OutOfRoom(err):
		e.child.Log.Warn("the job's process could not be started, which costs it no attempt", "job", task.Job.ID, "error", err.Error())
		time.Sleep(e.child.Lease.Renew()) // to try again at once would only spin
		return Return{Ending: jobs.Ending{Result: &jobs.Result{Outcome: jobs.Unstarted}}, Working: took}
	case err != nil:
		return failed(err)
	}
	return ran.judge(task.Job, took)
}

// judge lets what a program has said outrank its exit status. One that was killed may not have meant it as its last word.
func (r *programRun) judge(job *jobs.Job, took time.Duration) Return {
	hasExited := !r.process.WasKilled()
	switch {
	case hasExited && r.verdict.Permanent != nil:
		failure := r.failure(r.process.Ending())
		failure.Message = cmp.Or(strings.TrimSpace(*r.verdict.Permanent), r.complaint, permanentWithoutReason)
		failure.Output, failure.Final = r.all(), true
		return failed(failure)
	case hasExited && r.verdict.Snooze != nil:
		return snoozed(job, *r.verdict.Snooze, took)
	case r.process.Succeeded() && r.verdict.AnswersLikeResident: // it has taken the payload for a job's line
		return failed(&jobs.Failure{Message: feedback.ErrNotResident.Error(), Class: jobs.ClassHandler, Output: r.all()})
	case r.process.Succeeded():
		return succeeded(job, took, r.process.PeakKB())
	case r.cause != nil:
		return r.endedBy(r.cause)
	}
	return failed(r.failure(r.process.Ending()))
}

const permanentWithoutReason = "the handler has said that its failure is permanent"

// output is the ends of what a job has written to standard output and error.
type output struct{ printed, complaint string }

// failure is that of a process which has ended so.
func (o output) failure(ending string) *jobs.Failure {
	return &jobs.Failure{Message: cmp.Or(o.complaint, ending), Class: jobs.ClassHandler, Trace: ending, Output: jobs.EndOfOutput(o.printed)}
}

// endedBy is for a process that has been killed, as the job's context had ended with that cause.
func (o output) endedBy(cause error) Return {
	if failure, isFailure := errors.AsType[*jobs.Failure](cause); isFailure {
		failure.Output = o.all()
	}
	return Return{Ending: attempt.EndingOf(cause)}
}

func (o output) all() string {
	return jobs.EndOfOutput(strings.TrimSpace(o.printed + "\n" + o.complaint))
}
