package parent

import (
	"context"
	"log/slog"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
	"github.com/queuety-pool/queuety-pool/internal/parent/fleet"
	"github.com/queuety-pool/queuety-pool/internal/parent/metrics"
	"github.com/queuety-pool/queuety-pool/internal/parent/webhook"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// observer tells everyone who cares that an attempt has ended.
type observer struct {
	*metrics.Metrics
	publisher *fleet.Publisher
	webhooks  *webhook.Sender
	recorders []source.Recorder
	reviewer  attention.Reviewer
	progress  Progress // may be nil
	tenancy   *tenancy // may be nil
	log       *slog.Logger
}

// loggedError keeps a log line short; the job's log row has the whole text.
const loggedError = 2000

func (o *observer) Finished(job jobs.Finished) {
	o.Metrics.Finished(job)
	o.publisher.Count(job)
	o.webhooks.Announce(job)
	if o.progress != nil {
		o.progress.Finished(job)
	}
	if o.tenancy != nil {
		o.tenancy.count(job)
	}
	for _, recorder := range o.recorders {
		recorder.Note(time.Now(), job)
	}
	if job.Outcome == jobs.Buried {
		o.reviewer.Doubt(job.Site.ID)
	}
	o.logAttempt(job)
}

func (o *observer) writeRecords(ctx context.Context) {
	for _, recorder := range o.recorders {
		recorder.Write(ctx, time.Now())
	}
}

// describeAttempt words the log line of a source that has no words of its own.
func describeAttempt(job jobs.Finished) (slog.Level, string) {
	message := "job " + string(job.Outcome)
	switch {
	case job.Cancelled:
		return slog.LevelWarn, "job cancelled"
	case job.Refused:
		return slog.LevelWarn, "result refused: the job was taken over or changed while it ran"
	case job.WasGivenUp():
		return slog.LevelInfo, "what waited for the job has been told that it is given up"
	case job.Outcome == jobs.Retried:
		return slog.LevelWarn, "job failed and will be retried"
	case job.Outcome == jobs.Buried:
		return slog.LevelError, message
	case job.Outcome == jobs.Released:
		return slog.LevelInfo, message
	}
	return slog.LevelDebug, message
}

func (o *observer) logAttempt(job jobs.Finished) {
	traits, describe := sources.TraitsOf(job.Job.Source), describeAttempt
	if traits.Describe != nil {
		describe = traits.Describe
	}
	level, message := describe(job)
	pairs := []any{"source", job.Job.Source.Name(), "job", job.Job.ID, "handler", job.Job.Handler}
	if sources.HasQueues(job.Job.Source) {
		pairs = append(pairs, "queue", job.Job.Queue)
	}
	if traits.Retries {
		pairs = append(pairs, "attempt", job.Attempt)
	}
	pairs = append(pairs, "took", job.Working)
	if job.Site.IsInNetwork() {
		pairs = append(pairs, "site", job.Site.URL)
	}
	if job.Error != "" && !job.Cancelled {
		pairs = append(pairs, "error", jobs.CleanText(job.Error, loggedError))
	}
	o.log.Log(context.Background(), level, message, pairs...)
}
