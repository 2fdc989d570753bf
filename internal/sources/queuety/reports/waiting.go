package reports

import (
	"context"
	"encoding/json"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// Blocked is nil for a job that a pool would find claimable.
func (r Jobs) Blocked(ctx context.Context, job *report.Job) (*report.Waiting, error) {
	list, err := r.Pauses().Read(ctx)
	if waiting := report.PausedBy(list, names.Queuety, job.Handler, ""); waiting != nil || err != nil {
		return waiting, err
	}
	met, err := jobtable.ConditionsOf(ctx, r.db, job.ID, !r.lacksClaims)
	switch {
	case err != nil:
		return nil, err
	case !met.IsUnpaused:
		return report.Because(jobs.Paused, "Its queue %s is paused.", job.Queue), nil
	case !met.DependencyIsMet && job.DependsOn != nil:
		status, err := r.statusIn(ctx, "{jobs}", *job.DependsOn)
		waiting := report.Because(jobs.Dependency, "It depends on job %d, which is %s.", *job.DependsOn, status)
		waiting.HeldBy = []uint64{*job.DependsOn}
		return waiting, err
	case !met.WorkflowGoesOn && job.WorkflowID != nil:
		status, err := r.statusIn(ctx, "{workflows}", *job.WorkflowID)
		return report.Because(jobs.Dependency, "Its workflow %d is not running: it is %s.", *job.WorkflowID, status), err
	case !met.IsDue:
		return report.NotDue(job.AvailableAt), nil
	case !met.IsUnclaimed:
		return report.Because(jobs.Claimed, "An earlier run of it has not ended yet."), nil
	}
	return nil, nil
}

func (r Jobs) statusIn(ctx context.Context, table string, id uint64) (string, error) {
	status := "deleted"
	_, err := r.db.One(ctx, `SELECT REPLACE(status, '_', ' ') FROM `+table+` WHERE id = ?`, []any{id}, &status)
	return status, err
}

// HeldBy reads the terms as a jobtable.Held.
func (r Jobs) HeldBy(ctx context.Context, job *report.Job, wait report.Wait) (applies bool, holders []uint64, err error) {
	var held jobtable.Held
	if err := json.Unmarshal([]byte(wait.Terms), &held); err != nil {
		return false, nil, err
	}
	applies, err = held.Has(ctx, r.db, job.ID)
	switch {
	case !applies:
	case wait.Reason == jobs.GroupFull, wait.Reason == jobs.GroupBudget:
		holders, err = jobtable.Holders(ctx, r.db, jobtable.Group, held.Group)
	case wait.Reason == jobs.QueueBudget:
		holders, err = jobtable.Holders(ctx, r.db, jobtable.Queue, held.Queue)
	}
	return applies, holders, err
}
