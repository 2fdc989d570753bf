package webhook

import (
	"encoding/json"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// event is one of the plugin's events, for one settled job.
type event struct {
	name string
	job  jobs.Finished
	at   time.Time
}

// body is what the plugin would send.
func (e event) body() []byte {
	job := e.job
	data := map[string]any{"job_id": job.Job.ID, "handler": job.Job.Handler}
	switch e.name {
	case jobs.HookCompleted:
		data["queue"], data["duration_ms"] = job.Job.Queue, job.Working.Milliseconds()
	case jobs.HookFailed:
		data["queue"], data["attempt"], data["error_message"] = job.Job.Queue, job.Attempt, job.Error
	case jobs.HookBuried:
		data["queue"], data["error_message"] = job.Job.Queue, job.Error
	case jobs.HookWorkflowFailed:
		data["workflow_id"], data["error_message"] = job.Job.WorkflowID, job.Error
	}
	body, _ := json.Marshal(map[string]any{"event": e.name, "data": data, "timestamp": e.at.UTC().Format(time.RFC3339)})
	return body
}
