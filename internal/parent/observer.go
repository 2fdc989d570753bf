package parent

import (
	"github.com/queuety-pool/queuety-pool/internal/model"
	"github.com/queuety-pool/queuety-pool/internal/parent/fleet"
	"github.com/queuety-pool/queuety-pool/internal/parent/metrics"
	"github.com/queuety-pool/queuety-pool/internal/parent/webhook"
)

// observer tells everyone who cares that an attempt has ended.
type observer struct {
	*metrics.Metrics
	reporter *fleet.Reporter
	webhooks *webhook.Sender
	progress Progress // may be nil
	log      model.Log
}

// loggedError keeps a log line short; the job's log row has the whole text.
const loggedError = 2000

func (o *observer) Finished(job model.Finished) {
	o.Metrics.Finished(job)
	o.reporter.Count(job)
	o.webhooks.Announce(job)
	if o.progress != nil {
		o.progress.Finished(job)
	}
	level, message := model.Debug, "job "+string(job.Outcome)
	switch {
	case job.Refused:
		level, message = model.Warn, "result refused: the job was taken over or changed while it ran"
	case job.Outcome == model.Retried:
		level, message = model.Warn, "job failed and will be retried"
	case job.Outcome == model.Buried:
		level = model.Error
	case job.Outcome == model.Released:
		level = model.Info
	}
	pairs := []any{"job", job.Job.ID, "handler", job.Job.Handler, "queue", job.Job.Queue, "attempt", job.Attempt, "took", job.Working}
	if job.Error != "" {
		pairs = append(pairs, "error", model.CleanText(job.Error, loggedError))
	}
	o.log(level, message, pairs...)
}
