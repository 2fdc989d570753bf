package upkeep

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/handlers/attempt"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/store"
)

// Settle settles what a dead child held, however long the database takes.
func (u *Upkeep) Settle(death jobs.Death) *jobs.Finished {
	s := &settlement{Upkeep: u, orphan: store.Orphan{Owner: death.Owner}, patient: true}
	finished, _ := s.run(func(job *jobs.Job) jobs.Ending {
		if job.ID != death.Started {
			return jobs.Ending{Result: &jobs.Result{Outcome: jobs.Unstarted}}
		}
		return death.Ending
	})
	return finished
}

// settleOthers settles a job that another pool, or one of the plugin's workers, has left.
func (u *Upkeep) settleOthers(orphan store.Orphan) (*jobs.Finished, error) {
	failure := &jobs.Failure{Message: "the job's pool went silent, and its lease expired", Class: jobs.ClassCrash}
	switch {
	case orphan.HandedOver:
		failure = nil
	case orphan.Owner == 0:
		failure.Message = fmt.Sprintf("the job was stale: its worker gave no sign of life for %s", u.Settings.StaleTimeout)
	}
	s := &settlement{Upkeep: u, orphan: orphan}
	return s.run(func(*jobs.Job) jobs.Ending { return jobs.Ending{Failure: failure} })
}

// settlement takes over one claim, and ends it.
type settlement struct {
	*Upkeep
	orphan store.Orphan
	// patient is for our own child's job, of which we alone know how it ended. Another's can be left to a later look.
	patient bool
	session *store.Session
	refused bool // the job is being buried because its result was refused
}

func (s *settlement) run(endingOf func(*jobs.Job) jobs.Ending) (finished *jobs.Finished, err error) {
	if s.session, err = s.Store.Session(rand.Uint64()>>1 | 1); err != nil {
		return nil, err
	}
	defer s.session.Close()
	var adoption *store.Adoption
	var adoptedAt time.Time
	logContext := s.Context()
	err = s.persist(func() (err error) {
		adoptedAt = time.Now()
		adoption, err = s.session.Adopt(s.orphan, s.Settings.StaleTimeout, logContext)
		return err
	})
	if err != nil || adoption == nil {
		return nil, err
	}
	holder := attempt.Holder{
		Session: s.session, Lease: s.lease(), Policy: s.Settings.Policy(), Log: s.Log,
		Alive: func(time.Duration) {}, Failed: s.complain, GivesUp: s.givesUp,
	}
	a := holder.Adopt(s.unaborted, s.orphan, adoption, adoptedAt)
	defer a.End()
	a.Context = logContext
	if s.Site != nil {
		runner := s.runners.lend(a.Interrupt)
		defer runner.giveBack()
		holder.Site = runner
	}
	ending := endingOf(adoption.Job)
	finished, err = s.finish(a, ending)
	if dberr.BadContent(err) {
		// The database will never take this result, and may take a burial that says so.
		refusal := attempt.Refusal(err)
		refusal.Final, s.refused = true, true
		a.Resume()
		finished, err = s.finish(a, jobs.Ending{Failure: refusal})
	}
	return finished, err
}

func (s *settlement) finish(a *attempt.Attempt, ending jobs.Ending) (*jobs.Finished, error) {
	result, err := a.Finish(ending, attempt.Handler{Kind: s.kindOf(a.Job.Handler)})
	if err != nil {
		return nil, err
	}
	var progress store.Committed
	err = s.persist(func() (err error) {
		progress, err = s.session.Advance(store.Step{Result: &result})
		return err
	})
	if progress.Unlogged != nil {
		s.Log.Error(attempt.Unlogged, "job", a.Job.ID, "error", progress.Unlogged.Error())
	}
	// A row that the plugin or an operator has moved leaves only its claim to drop.
	if err != nil || !progress.Recorded || result.HandOver != 0 {
		return nil, err
	}
	finished := result.Account(a.Job, true)
	if ending.Failure != nil {
		finished.Working = ending.Failure.Duration
	}
	return &finished, nil
}

func (s *settlement) persist(transaction func() error) error {
	for since := time.Now(); ; time.Sleep(s.lease().Renew() / 4) {
		err := transaction()
		if err == nil {
			return nil
		}
		s.complain(err)
		if s.givesUp(err, since) {
			return err
		}
		if dberr.Permanent(err) {
			time.Sleep(s.lease().Renew())
		}
	}
}

func (s *settlement) complain(err error) {
	s.Observer.DatabaseError()
	s.Failed(err.Error(), dberr.Permanent(err))
}

// givesUp waits out even a permanent error for our own child's job: that holds no worker, and keeps the result.
func (s *settlement) givesUp(err error, since time.Time) bool {
	if dberr.BadContent(err) && !s.refused {
		return true
	}
	return !s.patient && (dberr.Permanent(err) || time.Since(since) > s.Settings.Lease)
}
