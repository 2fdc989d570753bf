package reports

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Workflow is nil if there is no such one.
func (r Jobs) Workflow(ctx context.Context, id uint64) (*report.Workflow, error) {
	w := report.Workflow{ID: id}
	var steps int
	var definitions []byte
	found, err := r.db.One(ctx, `SELECT name, status, error_message, current_step, total_steps, IF(JSON_VALID(state), JSON_EXTRACT(state, '$._steps'), NULL)
		FROM {workflows} WHERE id = ?`, []any{id}, &w.Name, &w.Status, &w.Error, &w.CurrentStep, &steps, &definitions)
	if err != nil || !found {
		return nil, err
	}
	w.Steps = make([]report.WorkflowStep, steps)
	var defined []struct{ Name, Class, Type string }
	_ = json.Unmarshal(definitions, &defined) // a step that is written otherwise goes by its job's handler
	for i, step := range defined[:min(len(defined), steps)] {
		// The plugin names a step that has no name by its number.
		if step.Name == strconv.Itoa(i) {
			step.Name = ""
		}
		w.Steps[i].Name = strings.TrimSpace(step.Name + " " + step.Class)
		if w.Steps[i].Name == "" {
			w.Steps[i].Name = step.Type
		}
	}
	type row struct {
		report.StepJobs
		index   int
		handler string
	}
	rows, err := report.Collect(ctx, r.db, `SELECT COALESCE(step_index, 0), MAX(handler), status, COUNT(*), MAX(id) FROM {jobs} FORCE INDEX (idx_workflow)
		WHERE workflow_id = ? GROUP BY step_index, status ORDER BY step_index, status`, []any{id},
		func(one *row) []any { return []any{&one.index, &one.handler, &one.Status, &one.Count, &one.NewestID} })
	for _, one := range rows {
		if one.index >= len(w.Steps) {
			continue
		}
		step := &w.Steps[one.index]
		step.Jobs = append(step.Jobs, one.StepJobs)
		if step.Name == "" {
			step.Name = one.handler
		}
	}
	return &w, err
}

// Batch is nil if there is no such one.
func (r Jobs) Batch(ctx context.Context, id uint64) (*report.Batch, error) {
	b := report.Batch{ID: id}
	found, err := r.db.One(ctx, `SELECT COALESCE(name, ''), total_jobs, pending_jobs, failed_jobs, finished_at, cancelled_at FROM {batches} WHERE id = ?`,
		[]any{id}, &b.Name, &b.Total, &b.Pending, &b.Failed, &b.FinishedAt, &b.CancelledAt)
	if hasNoPlugin := dberr.MissingTable(err); hasNoPlugin || (!found && err == nil) {
		return nil, nil
	}
	return &b, err
}
