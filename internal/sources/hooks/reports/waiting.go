package reports

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
)

// This file says why an action or an event waits, as far as the database shows that.

func groupOf(job *report.Job) string { return *cmp.Or(job.ActionGroup, new("")) }

func (r ofSource) pausedBy(ctx context.Context, job *report.Job) (*report.Waiting, error) {
	list, err := r.Pauses().Read(ctx)
	return report.PausedBy(list, r.name, job.Handler, groupOf(job)), err
}

// Blocked is nil for an action that a pool would find claimable.
func (r Actions) Blocked(ctx context.Context, job *report.Job) (*report.Waiting, error) {
	if job.Handler == actions.MarkerHook {
		return report.Because(jobs.Delayed, "It is a pool's marker, and never runs. %s", actions.MarkerNote), nil
	}
	if waiting, err := r.pausedBy(ctx, job); waiting != nil || err != nil {
		return waiting, err
	}
	var isDue, isUnclaimed, isInPool bool
	_, err := r.db.One(ctx, `SELECT (`+actions.IsDue+`) IS TRUE, `+actions.IsUnclaimed+`, a.claim_id IN (SELECT action_claim FROM {hook_claims} WHERE blog = ?)
		FROM {actions} a WHERE action_id = ?`, []any{actions.Date(time.Now()), r.db.WordPress.Blog, job.ID}, &isDue, &isUnclaimed, &isInPool)
	switch {
	case err != nil:
		return nil, err
	case !isDue:
		return report.NotDue(job.AvailableAt), nil
	case isUnclaimed:
		return nil, nil
	case isInPool:
		return report.Because(jobs.Claimed, "A pool's worker has claimed it."), nil
	}
	return report.Because(jobs.Claimed, "One of the site's own runners has claimed it. If that has died, Action Scheduler frees it after five minutes."), nil
}

// Blocked is nil for an event that a pool would find due.
func (r Events) Blocked(ctx context.Context, job *report.Job) (*report.Waiting, error) {
	waiting, err := r.pausedBy(ctx, job)
	switch {
	case waiting != nil || err != nil:
		return waiting, err
	case job.AvailableAt > report.DateTime(time.Now()):
		return report.NotDue(job.AvailableAt), nil
	case r.isPassedOver(job.Handler):
		return report.Because(jobs.Delayed, "It only looks for jobs that the pool finds by itself, so it waits until its site has other work."), nil
	}
	return nil, nil
}

// HeldBy reads the terms as a hookjob.InLine.
func (r ofSource) HeldBy(ctx context.Context, job *report.Job, wait report.Wait) (applies bool, holders []uint64, err error) {
	var line hookjob.InLine
	if err := json.Unmarshal([]byte(wait.Terms), &line); err != nil || !line.Has(r.name, job.Handler, groupOf(job)) {
		return false, nil, err
	}
	if wait.Reason != hookjob.LineFull {
		return true, nil, nil
	}
	held, err := hookclaims.In(r.db).Claims(ctx)
	for _, claim := range held {
		isInTheWay := line.SoleName == "" || line.SoleName == hookjob.SoleName(claim.Hook)
		if claim.Source == r.name && claim.Line == line.Name && isInTheWay {
			holders = append(holders, claim.JobID)
		}
	}
	return true, holders, err
}
