package wordpress

import (
	"cmp"
	"errors"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// Finish is the one path from any ending to a result. What counts is what the database shows of the job: one that
// has not begun is freed, and one that has is run again only under --retries. It fails only if the holder gives up on the database.
//
// An Unstarted result has an Error if something about the job itself may have kept it from beginning.
func (j *Job) Finish(ending Ending) (jobs.Result, error) {
	startMayStillArrive := ending.Reply != nil && ending.Reply.Unbegun && ending.Reply.Dropped
	if ending.Reply == nil || startMayStillArrive {
		j.EndStatements(j.Session.Owner())
	}
	var result jobs.Result
	switch {
	case j.Job.ID == hookjob.SweepID:
		result = sweepResult(ending)
	case j.Job.Source == names.Actions:
		result = j.finishAction(ending)
	default:
		result = j.finishEvent(ending)
	}
	if result.Outcome == jobs.Buried && !result.GivenUp && j.Job.ID != hookjob.SweepID {
		result = j.retryIfAsked(result)
	}
	if errors.Is(j.Halted(), jobs.ErrClaimLost) {
		return failed(ending), nil // the commit finds that out too, and reports it
	}
	return result, j.Halted()
}

func failed(ending Ending) jobs.Result {
	cause := ending.cause()
	return jobs.Result{
		Outcome: jobs.Buried, Error: cause.Message, GivenUp: cause.IsCancellation(),
		Trace: jobs.CleanText(cause.Trace, jobs.MaxErrorText), Output: ending.printed,
	}
}

func leftTransaction() Ending {
	const message = "it left a transaction open, autocommit off or a result unread, so whatever it had not committed was rolled back"
	return Ending{Failure: &jobs.Failure{Class: jobs.ClassHandler, Message: message}}
}

// resultOf is for a job that PHP has run to one end or the other.
func resultOf(ending Ending) jobs.Result {
	if ending.cause().Message != "" {
		return failed(ending)
	}
	return jobs.Result{Outcome: jobs.Completed}
}

func sweepResult(ending Ending) jobs.Result {
	result := resultOf(ending)
	if result.Outcome == jobs.Completed && !ending.Reply.Found {
		result.Outcome = jobs.Unstarted
	}
	return result
}

// unstarted blames the job unless the pool or the database is why.
func (j *Job) unstarted(ending Ending) jobs.Result {
	result := jobs.Result{Outcome: jobs.Unstarted}
	wasCut := ending.Reply == nil && ending.Failure == nil
	lostConnection := ending.Reply != nil && ending.Reply.Dropped
	_ = j.Persist(j.Renew) // shows whether the database takes writes
	if wasCut || lostConnection || j.Session.MetOutageSince(j.ClaimedAt) {
		return result
	}
	result.Error = cmp.Or(ending.cause().Message, "the site does not find it as the pool has found it in the database")
	return result
}

func (j *Job) finishEvent(ending Ending) jobs.Result {
	switch reply := ending.Reply; {
	case reply != nil && reply.Returned && reply.RolledBack:
		return failed(leftTransaction())
	case reply != nil && reply.Found:
		return resultOf(ending)
	}
	var isScheduled bool
	_ = j.Persist(func() (err error) {
		isScheduled, err = j.Session.EventIsScheduled()
		return err
	})
	wasGoneAlready := ending.Reply != nil && ending.Reply.Escaped == ""
	switch {
	case isScheduled, ending.diedUnbegun && j.putBack(ending.undo):
		return j.unstarted(ending)
	case wasGoneAlready:
		return jobs.Result{Outcome: jobs.Unstarted}
	}
	return failed(ending)
}

// putBack has another process schedule an event again, and reports whether it has.
func (j *Job) putBack(args string) bool {
	request := j.request(OpPutBack)
	request.Args = args
	err := j.tryToConclude(request)
	if err != nil {
		j.Log.Error("an event has not begun, and cannot be scheduled again", "job", j.Job.ID, "error", err.Error())
	}
	return err == nil
}

func (j *Job) actionStatus() (status string) {
	_ = j.Persist(func() (err error) {
		status, err = j.Session.ActionStatus()
		return err
	})
	return status
}

func (j *Job) finishAction(ending Ending) jobs.Result {
	reply := ending.Reply
	ranToItsEnd := reply != nil && reply.Escaped == "" && !ending.isSecondHand
	owesNextRun := ranToItsEnd && reply.Unrepeated != ""
	if ranToItsEnd && reply.Returned && reply.Completed && reply.Committed && !owesNextRun {
		return resultOf(ending)
	}
	if ending.diedUnbegun || (reply != nil && reply.Unbegun) {
		_ = j.Persist(j.Session.UndoActionStart)
	}
	status := j.actionStatus()
	wasPassedOver := ranToItsEnd && !reply.Returned && reply.Error == ""
	hasLeftTransaction := reply != nil && reply.Error == "" && reply.RolledBack && (ranToItsEnd || reply.Returned)
	switch {
	case j.Halted() != nil:
		return jobs.Result{}
	case status == actions.Pending && (reply == nil || !reply.Returned):
		return j.freeOrGiveUp(ending)
	case wasPassedOver: // it was cancelled, or someone has run it by hand
		return jobs.Result{Outcome: jobs.Unstarted}
	case owesNextRun && (status == actions.Complete || status == actions.Failed):
		return j.conclude(ending, opComplete)
	case ranToItsEnd && status != actions.InProgress, status == "":
		return resultOf(ending)
	case hasLeftTransaction:
		return j.conclude(leftTransaction(), opBury)
	case reply != nil && reply.Returned && status != actions.Failed:
		return j.conclude(ending, opComplete)
	}
	return j.conclude(ending, opBury)
}

func (j *Job) freeOrGiveUp(ending Ending) jobs.Result {
	result := j.unstarted(ending)
	if j.Terms.LastTry && result.Error != "" {
		return j.conclude(Ending{Failure: &jobs.Failure{Class: jobs.ClassHandler, Message: result.Error}}, opBury)
	}
	return result
}

// maxTries bounds how often a conclusion is begun while the site loads and the database is well.
const maxTries = 3

// conclude has a process that works write what the job's own could not.
func (j *Job) conclude(ending Ending, op string) jobs.Result {
	request := j.request(op)
	request.Failure = ending.cause()
	return j.insist(request, func(error) jobs.Result { return j.resultAfter(ending) })
}

// insist repeats a request that has the job's Failure, and returns what then makes of its last error.
// If no process is to be had, it leaves the job to another pool.
func (j *Job) insist(request Request, then func(error) jobs.Result) jobs.Result {
	for tries := 1; ; {
		began := time.Now()
		if j.Persist(func() error { return j.Session.NoteFailure(*request.Failure) }) != nil {
			return jobs.Result{}
		}
		err := j.tryToConclude(request)
		switch {
		case err == nil:
			return then(nil)
		case j.Lifetime().Err() != nil:
			return jobs.Result{Outcome: jobs.Unstarted, HandOver: jobs.AtOnce}
		case j.Persist(j.Renew) != nil || j.Session.MetOutageSince(began):
			continue
		case php.IsBootError(err):
			j.Log.Error("an action has ended and cannot be marked so until the site loads", "source", j.Job.Source.Name(), "job", j.Job.ID, "error", err.Error())
			return jobs.Result{Outcome: jobs.Unstarted, HandOver: jobs.AfterLease}
		case tries == maxTries:
			j.Log.Error("what must follow an action's end keeps failing, and is given up", "source", j.Job.Source.Name(), "job", j.Job.ID, "error", err.Error())
			return then(err)
		}
		tries++
	}
}

func (j *Job) tryToConclude(request Request) error {
	process, err := j.Host(j.Lifetime())
	if err != nil {
		return &php.BootError{Message: err.Error()}
	}
	if err := j.Persist(j.Renew); err != nil {
		return err
	}
	reply, err := j.call(request, php.ShutdownTimeout(j.Policy.Timeout), process)
	if err != nil {
		j.EndStatements(j.Session.Owner())
		return err
	}
	if cause := cmp.Or(reply.Escaped, reply.Unrepeated); cause != "" {
		return errors.New(cause)
	}
	return nil
}

func (j *Job) resultAfter(ending Ending) jobs.Result {
	switch j.actionStatus() {
	case actions.Complete:
		return jobs.Result{Outcome: jobs.Completed}
	case actions.Pending:
		return jobs.Result{Outcome: jobs.Unstarted, Error: ending.cause().Message}
	}
	return failed(ending)
}
