package queuety

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/attempt"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/backlog"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/feedback"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/handlers"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/plugin"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/runners"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// This file claims and runs Queuety's jobs in a child. work_prepare.go gets PHP ready for them.

// childWork is a source.Work with all that is optional, but for a Teller.
type childWork struct {
	*jobclaims.Session
	child   *source.Child
	runners *runners.Set
	// journal is nil in a pool without bundles. bundle is set from the claim of one until all its jobs are settled, or one goes on alone.
	journal *wire.Journal
	bundle  *heldBundle

	// preparedFor is the handler that PHP has just been made ready for, until the next claim.
	preparedFor *string
	// terms is that of the last offer, as JSON.
	terms []byte
	// handler and runner are those of the held job from MayRun on, and books from Run on.
	handler handlers.Handler
	runner  runners.Runner
	books   *plugin.Bookkeeper
}

var _ interface {
	source.Preparer
	source.PHPUser
	source.Mover
	source.ResidentUser
	attempt.Toucher
	attempt.Killer
} = (*childWork)(nil)

// OpenWork always has one, since the plugin may be activated while the child lives.
func (Driver) OpenWork(child *source.Child) (source.Work, error) {
	w := &childWork{child: child}
	if child.Start.Bundles != nil {
		unix.CloseOnExec(wire.JournalFD)
		w.journal = &wire.Journal{File: os.NewFile(wire.JournalFD, "journal")}
	}
	db, err := client.Open(child.Start.Database)
	if err != nil {
		return nil, err
	}
	w.Session, err = jobclaims.In(db).Session(child.Start.Owner)
	if err != nil {
		return nil, err
	}
	w.runners = runners.New(child, w.MetOutageSince)
	return w, nil
}

func (w *childWork) MoveTo(site *wire.Site) {
	w.Session.MoveTo(site.Tables, site.WordPress)
	w.runners.PHP.ForgetFatal() // the same name may be other code there
}

func (w *childWork) Advance(step source.Step) (source.Committed, error) {
	ours := jobclaims.Step{Result: step.Result, LogContext: w.child.LogContext, Budgets: w.child.Budgets, Inspect: w.inspect}
	if w.bundle != nil {
		ours.Members = w.bundle.results()
	}
	if step.Offer != nil {
		ours.Offer, ours.Followers, w.terms = step.Offer.IDs, step.Offer.Followers, step.Offer.Terms
	}
	done, err := w.Session.Advance(ours)
	if err != nil {
		return source.Committed{}, err
	}
	committed := source.Committed{Recorded: done.Recorded, Claimed: done.Claimed, Deferred: done.Deferred, Unlogged: done.Unlogged, Gone: done.Gone}
	if w.bundle != nil {
		last := w.bundle.last()
		committed.Recorded, committed.Members = done.RecordedMember(last.ID), w.bundle.accounts(done, last)
	}
	w.preparedFor, w.bundle = nil, nil
	if len(done.Bundle) > 0 {
		w.bundle = w.beginBundle(done)
		committed.Bundle = w.bundle
	}
	return committed, nil
}

// inspect is called with the offered row locked. It returns the job's rate limit, or why it is to be left.
func (w *childWork) inspect(job *jobs.Job) (jobs.Rate, *jobs.Deferral) {
	leave := func(reason jobs.Reason, wait time.Duration) (jobs.Rate, *jobs.Deferral) {
		return jobs.Rate{}, &jobs.Deferral{Job: job.Candidate, Reason: reason, Wait: wait}
	}
	if job.NeedsSite() && !w.hasSite() {
		return leave(jobs.SiteRequired, 0)
	}
	if w.needsPreparing(job.Handler) {
		return leave(jobs.Undescribed, 0)
	}
	handler, runner := w.runners.Resolve(job.Handler)
	class, _ := runner.Class(job.Handler)
	isUnknown := handler.Kind == handlers.Unknown || class.Missing
	switch {
	case handler.Kind == handlers.Resident && !runner.Ready(job.Handler):
		return leave(jobs.HandlerDown, retryResidentAfter)
	case isUnknown && !w.hasWaitedEnough(job):
		return leave(jobs.HandlerUnknown, 0)
	}
	return w.child.Policy.For(job, class.Overrides).Rate, nil
}

const retryResidentAfter = time.Second

// hasWaitedEnough is for a job whose handler the child lacks.
func (w *childWork) hasWaitedEnough(job *jobs.Job) bool {
	start := w.child.Start
	var terms backlog.Terms
	_ = json.Unmarshal(w.terms, &terms) // most offers have none
	isGivenUp := start.IsBrief || slices.Contains(terms.GivenUp, job.Handler)
	return start.HandlerWait == 0 || (isGivenUp && time.Duration(job.QueuedSeconds)*time.Second >= start.HandlerWait)
}

func (w *childWork) Run(a *attempt.Attempt) source.Return {
	job := a.Job
	if w.bundle != nil {
		a.BeforeWrite = w.bundle.unbundle
	}
	class, _ := w.runner.Class(job.Handler)
	w.books = &plugin.Bookkeeper{Attempt: a, Session: w.Session, Kind: w.handler.Kind, Class: class, LogContext: w.child.LogContext}
	if w.hasSite() {
		w.books.Host = plugin.HostOf(w.child.PHP)
	}
	task := runners.Task{Handler: w.handler, Job: job, Policy: a.Policy.For(job, class.Overrides), Books: w.books}
	task.Listener = &feedback.Listener{Job: job, Log: a.Log, Level: w.child.Start.LogLevel, KeepProgress: a.KeepProgress}
	task.Run = a.Start(task.Policy.Timeout)
	if w.handler.Kind == handlers.PHP {
		w.child.PHP.BootAheadOf(job)
	}
	returned := runHandler(w.runner, task)
	return source.Return{
		Ending: returned.Ending, Working: returned.Working, HasNotRun: returned.Wait > 0, Wait: returned.Wait,
		IsStuck: returned.IsStuck, LeavesStrays: returned.WentWrong() && !returned.KeepsProcesses,
	}
}

// runHandler is Runner.Run with what every kind needs: the limit on payloads, and the time taken.
func runHandler(runner runners.Runner, task runners.Task) (returned runners.Return) {
	began := time.Now()
	if task.Job.Oversize() {
		returned.Failure = &jobs.Failure{Class: jobs.ClassPayload, Final: true,
			Message: fmt.Sprintf("the payload has %d bytes; the limit is %d", task.Job.PayloadSize, jobs.MaxPayload)}
	} else {
		returned = runner.Run(task)
	}
	returned.Working = cmp.Or(returned.Working, time.Since(began))
	if returned.Failure != nil {
		returned.Failure.Duration = returned.Working
	}
	return returned
}

// largePayload is the size past which Go's free memory goes back to the system after a job, which makes several copies of it.
const largePayload = proc.LargeGrowth / 4

func (w *childWork) Finish(a *attempt.Attempt, ending jobs.Ending) (jobs.Result, error) {
	result, err := w.books.Finish(ending)
	w.books = nil // or an idle child would keep the payload
	if err != nil {
		return result, err
	}
	result.Progress = a.UnstoredProgress()
	if len(a.Job.Payload) > largePayload && !a.Job.NeedsSite() { // settling the job does not need it
		a.Job.Payload = nil
		w.child.Memory.Release()
	}
	return result, nil
}

func (w *childWork) hasSite() bool { return w.child.PHP != nil }
