package wordpress

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/attempt"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// Session is the holder's connection, with the job's claim. It is a *hookclaims.Session, which describes the methods.
type Session interface {
	Owner() uint64
	Pool() uint64
	LockName() string
	TurnLock() string
	MetOutageSince(time.Time) bool

	ActionClaim() uint64
	ActionStatus() (string, error)
	UndoActionStart() error
	EventIsScheduled() (bool, error)
	NoteFailure(jobs.Failure) error
	Tries() (attempts int, group string, err error)
	PlanRetry(from time.Time) (hookjob.EventKey, []byte, error)
}

// Caller has one process do an operation. Its errors are php.Call's.
type Caller func(context.Context, php.Request) (*Reply, error)

// Host gives the Caller of a usable process, and boots one if need be.
type Host func(context.Context) (Caller, error)

// HostOf takes one whose processes have Adapter.
func HostOf(host php.Host) Host {
	return func(ctx context.Context) (Caller, error) {
		process, err := host.Process(ctx)
		return func(ctx context.Context, request php.Request) (*Reply, error) { return call(ctx, process, request) }, err
	}
}

// Job is a claimed action, event or sweep.
type Job struct {
	*attempt.Attempt
	Session Session
	Host    Host
	// Terms is zero for an orphan.
	Terms hookjob.Terms
}

// Ending is how a job's run ended.
type Ending struct {
	// Reply is nil if PHP gave none. Failure then says why, and is nil too if the pool has ended it.
	Reply   *Reply
	Failure *jobs.Failure
	// Cut is why the pool ended it, if that is known.
	Cut string
	// diedUnbegun says that PHP has died while it marked the job as started, so that none of the job's callbacks has run.
	diedUnbegun bool
	// undo is then that of php.Unbegun.
	undo string
	// printed is the end of the output of a job that has not simply completed.
	printed string
	// isSecondHand says that another holder has had the reply, and may have failed to act on it.
	isSecondHand bool
}

// WentWrong reports whether the job's own code has thrown, died or been ended.
func (e Ending) WentWrong() bool {
	return e.Reply == nil || e.Reply.Escaped != "" || (e.Reply.Error != "" && !e.Reply.Missing)
}

// HasYielded reports whether nothing was done, since the site's own runner has WP-Cron's lock. Such an ending needs no Finish.
func (e Ending) HasYielded() bool { return e.Reply != nil && e.Reply.Yielded }

// Result is set if the job's callbacks have returned, for a holder that must leave the job to its parent.
func (e Ending) Result() *jobs.Result {
	if e.Reply == nil || !e.Reply.Returned {
		return nil
	}
	return &jobs.Result{Outcome: jobs.Completed}
}

// EndingOf is the ending of a job whose holder is gone.
func EndingOf(left jobs.Ending) Ending {
	switch {
	case left.Result == nil:
		return Ending{Failure: left.Failure, Cut: left.Cut}
	case left.Result.Outcome == jobs.Completed:
		return Ending{Reply: &Reply{Returned: true, Found: true}, isSecondHand: true}
	case left.Result.GivenUp:
		return Ending{Failure: jobs.Cancellation()}
	case left.Result.Outcome == jobs.Unstarted:
		return notRun()
	}
	return Ending{Failure: &jobs.Failure{Class: jobs.ClassHandler, Message: left.Result.Error}}
}

// notRun is the ending of a job that no process has been given, through no fault of its own.
func notRun() Ending { return Ending{Reply: &Reply{Condition: php.Condition{Dropped: true}}} }

// AsNoted is the ending that a holder has left with its claim. A note without a message is that of a job which had returned.
func AsNoted(note *jobs.Failure) jobs.Ending {
	if note.Message == "" {
		return jobs.Ending{Result: &jobs.Result{Outcome: jobs.Completed}}
	}
	return jobs.Ending{Failure: note}
}

// cause is why the job did not simply complete.
func (e Ending) cause() *jobs.Failure {
	switch {
	case e.Failure != nil:
		return e.Failure
	case e.Reply == nil:
		return &jobs.Failure{Class: jobs.ClassCrash, Message: "it was ended before it had finished: " + cmp.Or(e.Cut, "its pool stopped, or lost the database")}
	}
	return &jobs.Failure{Class: jobs.ClassHandler, Message: cmp.Or(e.Reply.Error, e.Reply.Escaped), Trace: e.Reply.Trace}
}

// Run has the process run the job, under its timeout.
func (j *Job) Run(process *php.Process) Ending {
	if process.SpoilIfFilesHaveGone() {
		return notRun()
	}
	request := j.request(opEvent)
	switch isSweep := j.Job.ID == hookjob.SweepID; {
	case isSweep && j.Job.Source == names.Actions:
		request.Op = opSweepActions
	case isSweep:
		request.Op = opSweepEvents
	case j.Job.Source == names.Actions:
		request.Op = opAction
	case j.Terms.AloneFor > 0:
		request.TurnLock = j.Session.TurnLock()
	}
	ending := endingOfCall(j.call(request, j.Terms.Timeout, func(ctx context.Context, sent php.Request) (*Reply, error) {
		if j.Job.Source == names.Cron {
			defer keepCronLock(ctx, process, request.Pool, j.Log)()
		}
		return call(ctx, process, sent)
	}))
	if ending.WentWrong() {
		ending.printed = jobs.EndOfOutput(process.Printed())
	}
	return ending
}

func endingOfCall(reply *Reply, err error) Ending {
	if exit, hasExited := errors.AsType[*php.Exit](err); hasExited {
		reply, err = &Reply{Found: true, Returned: true, Condition: php.Condition{RolledBack: exit.RolledBack}}, nil
	}
	ending := Ending{Reply: reply}
	if err != nil {
		cut := attempt.EndingOf(err)
		ending = Ending{Failure: cut.Failure, Cut: cut.Cut}
		if unbegun, isUnbegun := errors.AsType[*php.Unbegun](err); isUnbegun && !cut.Failure.IsCancellation() {
			ending.diedUnbegun, ending.undo = true, unbegun.Undo
		}
	}
	return ending
}

func (j *Job) request(op string) Request {
	return Request{
		Op: op, ID: j.Job.ID, Hook: j.Job.Handler, Claim: j.Session.ActionClaim(), Event: j.Terms.Event, Replaces: j.Terms.Replaces,
		TakesCronLock: j.Terms.TakesCronLock, Pool: j.Session.Pool(), LockName: j.Session.LockName(),
	}
}

func (j *Job) call(request Request, timeout time.Duration, process Caller) (*Reply, error) {
	run := j.Start(timeout)
	defer run.Stop()
	atDeath := func() (context.Context, func()) { return j.TimeForShutdown(run) }
	return process(run, php.Request{
		Header: &request, Job: j.Job.Ref(), LogPairs: []any{"source", j.Job.Source.Name()}, AtDeath: atDeath, EndQueries: j.EndQueries,
	})
}
