package upkeep

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/attempt"
	"github.com/queuety-pool/queuety-pool/internal/model"
	"github.com/queuety-pool/queuety-pool/store"
)

// Settle settles what a dead child held, however long the database takes.
func (u *Upkeep) Settle(death model.Death) *model.Finished {
	var finished *model.Finished
	u.withSession(func(session *store.Session) {
		finished, _ = u.settle(context.Background(), session, model.Orphan{Owner: death.Owner}, func(job *model.Job) (*model.Failure, model.Outcome) {
			if job.ID != death.Started {
				return nil, model.Unstarted
			}
			return death.Failure, model.Released
		})
	})
	return finished
}

// Recover settles the stale rows of the queues, or of all, and with claims also the expired claims.
func (u *Upkeep) Recover(ctx context.Context, queues []string, claims bool) (settled int, err error) {
	look, cancel := context.WithTimeout(ctx, model.Lease(u.Settings.Lease).Patience())
	defer cancel()
	orphans, err := u.Store.Orphans(look, queues, u.Settings.StaleTimeout, u.Site != nil)
	if err != nil || len(orphans) == 0 {
		return 0, err
	}
	u.withSession(func(session *store.Session) {
		for _, orphan := range orphans {
			if orphan.Owner != 0 && !claims || ctx.Err() != nil {
				continue
			}
			var finished *model.Finished
			if finished, err = u.settle(ctx, session, orphan, u.verdictOn(orphan)); err != nil {
				return
			}
			if finished != nil {
				settled++
				u.Observer.Finished(*finished)
			}
		}
	})
	return settled, err
}

// verdict is the failure to record for a job that was running, or else the outcome that refunds it.
type verdict func(*model.Job) (*model.Failure, model.Outcome)

func (u *Upkeep) verdictOn(orphan model.Orphan) verdict {
	message := "the job's pool went silent, and its lease expired"
	if orphan.Owner == 0 {
		message = fmt.Sprintf("the job was stale: its worker gave no sign of life for %s", u.Settings.StaleTimeout)
	}
	return func(*model.Job) (*model.Failure, model.Outcome) {
		return &model.Failure{Message: message, Class: model.ClassCrash}, ""
	}
}

func (u *Upkeep) withSession(work func(*store.Session)) {
	session, err := u.Store.Session(rand.Uint64()>>1 | 1)
	if err != nil {
		u.Log(model.Error, "cannot open a session", "error", err.Error())
		return
	}
	defer session.Close()
	work(session)
}

func (u *Upkeep) settle(ctx context.Context, session *store.Session, orphan model.Orphan, judge verdict) (*model.Finished, error) {
	var adoption *model.Adoption
	var adoptedAt time.Time
	logContext := u.Context()
	err := u.persist(ctx, func() (err error) {
		adoptedAt = time.Now()
		adoption, err = session.Adopt(orphan, u.Settings.StaleTimeout, logContext)
		return err
	})
	if err != nil || adoption == nil {
		return nil, err
	}
	// A row that was moved by the plugin or by an operator leaves only its claim to drop.
	result := model.Result{Outcome: adoption.Outcome, Written: true}
	failure, refund := judge(adoption.Job)
	switch ended := adoption.Outcome == model.Completed || adoption.Outcome == model.Buried; {
	case failure != nil && (adoption.Running || ended):
		result = u.fail(session, adoption, adoptedAt, failure, logContext)
	case adoption.Running:
		result = model.Result{Outcome: refund}
	}
	var progress model.Progress
	err = u.persist(ctx, func() (err error) {
		progress, err = session.Advance(model.Step{Result: &result})
		return err
	})
	if err != nil || result.Outcome == "" {
		return nil, err
	}
	finished := result.Account(adoption.Job, progress.Recorded)
	if failure != nil {
		finished.Working = failure.Duration
	}
	return &finished, nil
}

func (u *Upkeep) fail(session *store.Session, adoption *model.Adoption, adoptedAt time.Time, failure *model.Failure, logContext string) model.Result {
	holder := attempt.Holder{Session: session, Lease: model.Lease(u.Settings.Lease), Policy: u.Settings.Policy(), Log: u.Log}
	a := holder.Begin(context.Background(), adoption.Job, adoptedAt)
	defer a.End()
	a.Context, a.Written = logContext, adoption.Outcome
	kind := attempt.PHP
	if u.native(adoption.Job.Handler) {
		kind = attempt.Native
	}
	if u.Site != nil && (kind == attempt.PHP || adoption.Job.NeedsSite()) {
		defer u.borrowSite()()
		holder.Site = u.keeper
	}
	return a.Fail(failure, kind, model.Overrides{})
}

func (u *Upkeep) persist(ctx context.Context, transaction func() error) error {
	for {
		err := transaction()
		if err == nil {
			return nil
		}
		u.Observer.DatabaseError()
		select {
		case <-ctx.Done():
			return err
		case <-time.After(model.Lease(u.Settings.Lease).Renew() / 4):
		}
	}
}
