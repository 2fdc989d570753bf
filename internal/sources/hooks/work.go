package hooks

import (
	"context"
	"encoding/json"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/attempt"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/wordpress"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// This file claims and runs actions and events in a child. work_prepare.go gets PHP ready for them.

// childWork is a source.Work with all that is optional.
type childWork struct {
	*hookclaims.Session
	child *source.Child
	site  *source.PHP

	// known is what the current process has said.
	known processState
	// refusal is why the last try to get PHP ready has failed, so that it is logged once.
	refusal string
	// boot is that of wire.Answer, until the next claim.
	boot time.Duration

	// terms is that of the held job, process its own from MayRun on, and ending that of its Run.
	terms   hookjob.Terms
	process *php.Process
	ending  wordpress.Ending
}

var _ interface {
	source.Preparer
	source.PHPUser
	source.Mover
	source.Teller
	attempt.Toucher
	attempt.Killer
} = (*childWork)(nil)

// OpenWork has none in a pool that may offer neither source.
func (Driver) OpenWork(child *source.Child) (source.Work, error) {
	if child.Start.WordPress == nil {
		return nil, nil
	}
	db, err := client.Open(*child.Start.WordPress)
	if err != nil {
		return nil, err
	}
	session, err := hookclaims.In(db).Session(child.Start.Owner, child.Start.Pool)
	if err != nil {
		return nil, err
	}
	return &childWork{Session: session, child: child, site: child.PHP}, nil
}

// termsOf reads what lines has put in an offer.
func termsOf(offer *wire.Offer) (terms hookjob.Terms) {
	_ = json.Unmarshal(offer.Terms, &terms) // parent and child have the same protocol
	return terms
}

func (w *childWork) MoveTo(site *wire.Site) { w.Session.MoveTo(site.Tables, site.WordPress) }

func (w *childWork) Advance(step source.Step) (source.Committed, error) {
	var ours *hookclaims.Offer
	if offer := step.Offer; offer != nil {
		ours = &hookclaims.Offer{Source: offer.Source, IDs: offer.IDs, Hook: offer.Handler, Terms: termsOf(offer)}
		if process := w.site.Current(); process != nil {
			ours.Connection = process.Condition().Connection
		}
	}
	done, err := w.Session.Advance(step.Result, ours)
	if err != nil {
		return source.Committed{}, err
	}
	committed := source.Committed{Recorded: done.Recorded, Claimed: done.Claimed, Deferred: done.Deferred}
	if done.Claimed != nil {
		w.terms = ours.Terms
		committed.Boot, w.boot = w.boot, 0
	}
	return committed, nil
}

func (w *childWork) job(a *attempt.Attempt) *wordpress.Job {
	return &wordpress.Job{Attempt: a, Session: w.Session, Host: wordpress.HostOf(w.site), Terms: w.terms}
}

func (w *childWork) Run(a *attempt.Attempt) source.Return {
	w.site.BootAheadOf(a.Job)
	w.state().hasTurn = w.terms.AloneFor > 0
	stopTiming := w.leavePlaceIfSlow(a.Job)
	began, beganInTicks := time.Now(), proc.Now()
	w.ending = w.job(a).Run(w.process)
	took := time.Since(began)
	stopTiming()
	if w.ending.HasYielded() {
		return source.Return{HasNotRun: true}
	}
	if w.ending.WentWrong() {
		w.process.KillDescendants(beganInTicks)
	}
	return source.Return{
		Ending: jobs.Ending{Result: w.ending.Result(), Failure: w.ending.Failure, Cut: w.ending.Cut}, Working: took,
		LeavesStrays:   w.ending.WentWrong(),
		FinishesAnyway: true, // an action that the pool has ended must still be failed
	}
}

// Finish goes by the ending that Run has kept, which has all that PHP said.
func (w *childWork) Finish(a *attempt.Attempt, _ jobs.Ending) (jobs.Result, error) {
	if w.ending.HasYielded() {
		return jobs.Result{Outcome: jobs.Unstarted, Yielded: true}, nil
	}
	result, err := w.job(a).Finish(w.ending)
	if err != nil {
		return result, err
	}
	if w.ending.WentWrong() && w.site.Renews() {
		w.site.BootAhead(0)
		w.site.Spoil("its job has failed")
	}
	a.Job.QueuedSeconds = int64(w.terms.Late.Seconds())
	return result, nil
}

func (w *childWork) Tell(ran *source.Ran, done *wire.Done) {
	done.KeepsTurn = ran.Job.Source == names.Actions && ran.Result.Outcome == jobs.Unstarted
	done.Connection = w.usableConnection()
}

// leavePlaceIfSlow lets the job's line go on when the site's own runners would, until stop is called. The job is not ended for that.
func (w *childWork) leavePlaceIfSlow(job *jobs.Job) (stop func()) {
	slowAfter, log := w.terms.SlowAfter, w.child.Log
	if slowAfter == 0 {
		return func() {}
	}
	running, end := context.WithCancel(context.Background())
	done := make(chan struct{})
	timer := time.AfterFunc(slowAfter, func() {
		defer close(done)
		for w.LeavePlace() != nil { // the renewals of its lease report a database that fails
			if !pace.Sleep(running, time.Second) {
				return
			}
		}
		log.Warn("a job is slow, so those behind it start beside it", "source", job.Source.Name(), "job", job.ID, "handler", job.Handler, "after", slowAfter.String())
	})
	return func() {
		end()
		if hasFired := !timer.Stop(); hasFired {
			<-done
		}
	}
}
