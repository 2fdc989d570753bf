package attempt

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/handlers/plugin"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// maxTries bounds how often a piece of bookkeeping is begun, if it is cut short each time.
const maxTries = 5

// call does one piece of bookkeeping, and does it again if the database's absence cuts it short.
// An error is a *jobs.Failure or a *php.BootError, unless the attempt has halted.
func (a *Attempt) call(request plugin.Request, cause *jobs.Failure) (reply *plugin.Reply, err error) {
	for try := 1; ; try++ {
		began, dead := time.Now(), len(a.deadCompensations)
		reply, err = a.callOnce(request, cause)
		if err == nil {
			return reply, nil
		}
		a.endStatements(a.Session.Owner())
		if a.persist(a.renew) != nil || a.haltIfEnded() {
			return nil, a.halted
		}
		if len(a.deadCompensations) > dead {
			try-- // the next passes over that one, so it is no try in vain
			continue
		}
		// A site cannot boot or write while its database is away, and that must not pass for a broken site.
		metOutage := errors.Is(err, ErrLeaseLapsed) || a.Session.MetOutageSince(began)
		if try == maxTries || !metOutage || isDeath(EndingOf(err).Failure) {
			return nil, err
		}
	}
}

// callOnce runs under the pool's own timeout, since hooks are the site's code.
func (a *Attempt) callOnce(request plugin.Request, cause *jobs.Failure) (*plugin.Reply, error) {
	runner, err := a.bootSite()
	if err != nil {
		return nil, err
	}
	run := a.Start(a.Policy.Timeout)
	defer run.Stop()
	reply, err := a.converse(run, runner, request, func(q *plugin.Question) plugin.Answer { return a.answerRecord(run, q.Record, cause) })
	switch {
	case err != nil:
		return nil, err
	case reply.Lost:
		return nil, a.halted
	case reply.Error != "":
		return nil, &jobs.Failure{Message: reply.Error, Class: jobs.ClassHandler}
	}
	return reply, nil
}

// bootSite returns a runner, with the database up and the claim just renewed.
func (a *Attempt) bootSite() (*php.Process, error) {
	if a.haltIfEnded() || a.persist(a.renew) != nil {
		return nil, a.halted
	}
	began := time.Now()
	runner, err := a.Site.Process(a.ctx)
	if err != nil {
		return nil, &php.BootError{Message: err.Error()} // also where no process could be started
	}
	if time.Since(began) > a.Lease.Renew() {
		err = a.persist(a.renew)
	}
	return runner, err
}

// haltIfEnded reports whether none of the site's code may start any more.
func (a *Attempt) haltIfEnded() bool {
	if a.halted == nil {
		a.halted = context.Cause(a.ctx)
	}
	return a.halted != nil
}

// endStatements kills the connections of a PHP process that is dead. The server would otherwise
// finish and commit its statement, beside the job's next attempt.
func (a *Attempt) endStatements(owner uint64) {
	why := "it was killed, and has not ended"
	for deadline := time.Now().Add(time.Duration(a.Lease)); ; time.Sleep(10 * time.Millisecond) {
		var left bool
		err := a.persist(func() (err error) {
			left, err = a.Session.KillMarked(owner)
			if dberr.Permanent(err) {
				why, err = err.Error(), nil // another account's statement can only be waited for
			}
			return err
		})
		if err != nil || !left {
			return
		}
		if time.Now().After(deadline) {
			a.Log.Error("a statement of the job may still be running in the server", "job", a.Job.ID, "why", why)
			return
		}
	}
}
