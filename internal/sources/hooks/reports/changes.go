package reports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/wordpress"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// change is one that is under way. The site's own code makes it, but for ending a run, which is its pool's to do.
type change struct {
	report.Change
	claims  hookclaims.Store
	reports source.Reports
	// process is nil until the site's code is needed, and is then kept for the next job.
	process *php.Process
	// newIDs is that of report.Changed.
	newIDs map[uint64]uint64
}

// Apply has the site change the actions one by one.
func (r Actions) Apply(ctx context.Context, asked report.Change) (report.Changed, error) {
	return (&change{Change: asked, claims: hookclaims.In(r.db), reports: r}).apply(ctx)
}

// Apply has the site change the events one by one.
func (r Events) Apply(ctx context.Context, asked report.Change) (report.Changed, error) {
	return (&change{Change: asked, claims: hookclaims.In(r.db), reports: r}).apply(ctx)
}

func (c *change) apply(ctx context.Context) (changed report.Changed, err error) {
	defer c.closeProcess()
	c.newIDs = map[uint64]uint64{}
	changed.NewIDs = c.newIDs
	for _, id := range c.IDs {
		refusal, err := c.applyTo(ctx, jobs.Ref{Source: c.Source, ID: id})
		if err != nil {
			return changed, err
		}
		changed.Note(id, refusal)
		c.Progress(1)
	}
	return changed, nil
}

// stateOf has no status for a job that does not exist.
func (c *change) stateOf(ctx context.Context, job jobs.Ref) (report.State, error) {
	found, err := c.reports.Inspect(ctx, job.ID)
	if found == nil {
		return report.State{}, err
	}
	return found.State(), err
}

func (c *change) isClaimed(ctx context.Context, job jobs.Ref) (bool, error) {
	held, err := c.claims.Claims(ctx)
	return slices.ContainsFunc(held, func(claim hookclaims.Claim) bool { return claim.Source == job.Source && claim.JobID == job.ID }), err
}

func (c *change) applyTo(ctx context.Context, job jobs.Ref) (refusal, err error) {
	state, err := c.stateOf(ctx, job)
	if err != nil {
		return nil, err
	}
	isClaimed, err := c.isClaimed(ctx, job)
	moved := c.Seen.ChangeSince(job.ID, state)
	switch {
	case err != nil:
		return nil, err
	case state.Status == "":
		return report.UnknownJob(job.ID), nil
	case moved != nil:
		return moved, nil
	case isClaimed && c.Seen[job.ID].Status == report.Pending:
		return fmt.Errorf("job %d has been taken by a worker since it was picked", job.ID), nil
	case isClaimed && c.Verb == report.Cancel:
		return c.endRun(ctx, job)
	case isClaimed && c.Verb == report.Run:
		return report.NotPending(job.ID, report.Processing), nil
	case isClaimed:
		return fmt.Errorf("job %d is running; cancel it, or wait for it to end", job.ID), nil
	}
	return c.changeIdle(ctx, job, state)
}

// askToEnd checks an action while its claim is locked, and so cannot pass to a later run. An event is running for as long as it has one.
func (c *change) askToEnd(ctx context.Context, job jobs.Ref) (isClaimed bool, refusal, err error) {
	err = c.claims.DB.Transact(ctx, func(tx client.Tx) (err error) {
		isClaimed, err = c.claims.Cancel(ctx, tx, job)
		if err != nil || job.Source != names.Actions {
			return err
		}
		var now report.State
		exists, err := tx.One(ctx, `SELECT `+actionStatus+`, `+actionStamp+` FROM {actions} a WHERE action_id = ?`, []any{job.ID}, &now.Status, &now.Stamp)
		if exists {
			refusal = c.Seen.ChangeSince(job.ID, now)
		}
		return cmp.Or(err, refusal)
	})
	if refusal != nil {
		return false, refusal, nil
	}
	return isClaimed, nil, err
}

func (c *change) endRun(ctx context.Context, job jobs.Ref) (refusal, err error) {
	isClaimed, refusal, err := c.askToEnd(ctx, job)
	if refusal != nil || err != nil {
		return refusal, err
	}
	if isClaimed {
		err = report.Await(ctx, report.EndingTime, func() (_ bool, err error) {
			isClaimed, err = c.isClaimed(ctx, job)
			return !isClaimed, err
		})
	}
	if err != nil {
		return nil, err
	}
	if isClaimed {
		return report.NotEnded(job.ID), nil
	}
	state, err := c.stateOf(ctx, job)
	if hasBeenEnded := state.Status == report.Failed || state.Status == ""; hasBeenEnded || err != nil {
		return nil, err
	}
	return c.changeIdle(ctx, job, state) // it had not begun, or was quicker
}

// changeIdle is for a job that no pool has.
func (c *change) changeIdle(ctx context.Context, job jobs.Ref, state report.State) (refusal, err error) {
	refusal = refusesIdle(c.Verb, job, state.Status)
	switch {
	case refusal != nil:
		return refusal, nil
	case c.Verb == report.Bury && isGivenUp(state.Status):
		return nil, nil
	case job.Source == names.Cron && state.Status == report.Failed:
		return c.changeFailedEvent(ctx, job)
	case c.IsDryRun:
		return nil, nil
	case job.Source == names.Cron:
		refusal, err = c.changePendingEvent(ctx, job.ID)
	default:
		refusal, err = c.changeAction(ctx, job.ID, state)
	}
	if refusal == nil && err == nil && c.Verb == report.Delete {
		err = c.forgetFailures(ctx, job)
	}
	return refusal, err
}

func (c *change) changeAction(ctx context.Context, id uint64, state report.State) (refusal, err error) {
	if c.Verb == report.Run {
		isDue, err := c.claims.DB.One(ctx, `SELECT 1 FROM {actions} a WHERE action_id = ? AND `+actions.IsDue, []any{id, actions.Date(time.Now())}, new(int))
		if isDue || err != nil {
			return nil, err
		}
	}
	return c.askSite(ctx, id, wordpress.Request{Op: wordpress.OpChange, Verb: string(c.Verb), ID: id, Status: storedStatus(state.Status), Stamp: state.Stamp})
}

func (c *change) changePendingEvent(ctx context.Context, id uint64) (refusal, err error) {
	option, err := cron.Read(ctx, c.claims.DB)
	event := option.Find(id)
	if event == nil {
		return report.UnknownJob(id), err
	}
	request := wordpress.Request{Op: wordpress.OpChange, Verb: string(c.Verb), ID: id, Event: &event.Key}
	if c.Verb != report.Run {
		return c.askSite(ctx, id, request)
	}
	if !event.Due.After(time.Now()) {
		return nil, nil
	}
	at := option.FreeTime(time.Now(), event.Hook, []byte(event.Args))
	request.At = at.Unix()
	refusal, err = c.askSite(ctx, id, request)
	if refusal != nil || err != nil {
		return refusal, err
	}
	c.newIDs[id] = cron.IDOf(cron.KeyOf(at, event.Hook, []byte(event.Args)))
	return nil, nil
}

// askSite has the site's own code change a job.
func (c *change) askSite(ctx context.Context, id uint64, request wordpress.Request) (refusal, err error) {
	if c.Code.Site == nil {
		return nil, errors.New("actions and events are changed by the site's own code; give --path")
	}
	if c.process == nil || !c.process.Usable() {
		c.closeProcess()
		c.process, err = php.Start(ctx, php.Config{Site: *c.Code.Site, Adapter: wordpress.Adapter, Log: c.Code.Log})
		if err != nil {
			return nil, err
		}
	}
	reply, err := wordpress.Ask(ctx, c.process, request)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, err
	case err != nil: // one of the site's listeners has thrown or died, which it need not do for the next job
		return fmt.Errorf("job %d is not %s: %w", id, c.Verb.Done(), err), nil
	case reply.Error != "":
		return fmt.Errorf("job %d is not %s: %s", id, c.Verb.Done(), reply.Error), nil
	}
	return nil, nil
}

// closeProcess waits for the site's shutdown hooks.
func (c *change) closeProcess() {
	if c.process != nil {
		c.process.Close()
		c.process = nil
	}
}
