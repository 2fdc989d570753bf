package upkeep

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/handlers/attempt"
	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/handlers/plugin"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/store"
)

// chore is the plugin's periodic work on one row. It may run the site's code, and so has a job's
// timeout, memory guard and place in a drain.
type chore struct {
	*Upkeep
	id     uint64
	runner *loan
	dead   []plugin.Compensation
	cancel atomic.Pointer[context.CancelCauseFunc]
}

func (c *chore) interrupt(cause error) {
	if cancel := c.cancel.Load(); cancel != nil {
		(*cancel)(cause)
	}
}

// enforceDeadline leaves a note while it works. The plugin fails the workflow first and compensates
// afterwards, so that nothing else would bring a pool back to one that was cut short between the two.
func (c *chore) enforceDeadline() error {
	if err := c.write(c.Store.BeginDeadline); err != nil {
		return err
	}
	reply, err := c.call(plugin.OpDeadline)
	_, died := errors.AsType[*jobs.Failure](err)
	if died {
		// A deadline handler that kills PHP must not keep its workflow running for good.
		reply, err = c.call(plugin.OpOverdue)
		if err != nil && c.unaborted.Err() == nil {
			reply, err = &plugin.Reply{}, c.write(func(ctx context.Context, id uint64) error { return c.Store.FailWorkflow(ctx, id, "Deadline exceeded") })
		}
	}
	switch {
	case isSiteDown(err):
		return err
	case err != nil || reply.Busy:
		return nil // the note stays, for the next pass
	}
	return c.write(c.Store.EndDeadline)
}

func (c *chore) write(statement func(context.Context, uint64) error) error {
	ctx, cancel := context.WithTimeout(c.unaborted, queryTime)
	defer cancel()
	return statement(ctx, c.id)
}

func isSiteDown(err error) bool {
	_, down := errors.AsType[*php.BootError](err)
	return down
}

// call goes on past any compensation that dies. If anything else kills PHP, the error is a *jobs.Failure.
func (c *chore) call(op string) (*plugin.Reply, error) {
	for {
		dead := len(c.dead)
		reply, err := c.callOnce(op)
		if len(c.dead) == dead {
			return reply, err
		}
		op = plugin.OpDeadline // of a workflow that has failed already, it does the rest
	}
}

// callOnce logs what goes wrong with the row.
func (c *chore) callOnce(op string) (*plugin.Reply, error) {
	runner, err := c.runner.Process(c.unaborted)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(c.unaborted)
	defer cancel(nil)
	c.cancel.Store(&cancel)
	timeout := cmp.Or(c.Settings.Timeout, math.MaxInt64)
	overdue := time.AfterFunc(timeout, func() { cancel(&jobs.Failure{Message: "it ran past " + timeout.String(), Class: jobs.ClassTimeout}) })
	defer overdue.Stop()

	owner := rand.Uint64()>>1 | 1
	var begun *plugin.Compensation
	reply, err := plugin.Call(ctx, runner, plugin.Request{Op: op, ID: c.id, Mark: store.Mark(owner), DeadCompensations: c.dead}, func(q *plugin.Question) plugin.Answer {
		begun = q.Compensation
		if begun != nil {
			overdue.Reset(timeout)
		}
		return plugin.Answer{} // a chore has no claim to prove
	})
	if err != nil {
		c.endStatements(owner)
	} else if reply.Error != "" {
		err = errors.New(reply.Error)
	}
	_, died := errors.AsType[*jobs.Failure](err)
	switch {
	case err == nil:
	case c.unaborted.Err() != nil:
		c.Log.Warn("housekeeping was ended, and is left for the next pool", "chore", op, "id", c.id)
	case died && begun != nil:
		c.dead = append(c.dead, *begun)
		c.Log.Error(attempt.DeadCompensation, "workflow", begun.Workflow, "index", begun.Index, "error", err.Error())
	default:
		c.Log.Error("housekeeping failed on a row", "chore", op, "id", c.id, "error", err.Error())
	}
	return reply, err
}

// endStatements kills the connections of a dead runner, and waits until they have given up the lock for deadlines.
func (c *chore) endStatements(owner uint64) {
	session, err := c.Store.Session(owner)
	if err != nil {
		return
	}
	defer session.Close()
	for giveUp := time.Now().Add(c.lease().Patience()); time.Now().Before(giveUp); time.Sleep(10 * time.Millisecond) {
		if left, err := session.KillMarked(owner); err != nil || !left {
			return
		}
	}
}
