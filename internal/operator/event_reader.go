package operator

import (
	"context"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/cron"
	"github.com/queuety-pool/queuety-pool/store"
)

// eventReader is the reader of WP-Cron. A pending event is in the option, and a running one has a pool's claim.
// Of one that has ended nothing is stored.
type eventReader struct {
	*store.Hooks
	// passedOver are not listed, and count as delayed, since they wait for their site to have other work.
	passedOver cron.Runners
}

// read leaves an event out of the pending ones from the moment that it is claimed.
func (r eventReader) read(ctx context.Context) (pending []cron.Event, running []RunningJob, err error) {
	if running, err = r.running(ctx, nil); err != nil {
		return nil, nil, err
	}
	option, err := cron.Read(ctx, r.DB)
	return slices.DeleteFunc(option.Events, func(event cron.Event) bool {
		return slices.ContainsFunc(running, func(job RunningJob) bool { return job.ID == event.ID })
	}), running, err
}

func (r eventReader) running(ctx context.Context, _ []string) (running []RunningJob, err error) {
	claims, err := r.Claims(ctx)
	for _, claim := range claims {
		if claim.Source == jobs.Cron && claim.JobID != jobs.SweepID {
			running = append(running, RunningJob{Ref: jobs.Ref{Source: jobs.Cron, ID: claim.JobID}, Queue: jobs.Cron.Name(), Handler: claim.Hook, Attempt: 1})
		}
	}
	return running, err
}

func (r eventReader) status(ctx context.Context, _ []string) ([]QueueStatus, error) {
	pending, running, err := r.read(ctx)
	q := QueueStatus{Queue: jobs.Cron.Name(), Source: jobs.Cron.Name(), Pending: int64(len(pending)), Processing: int64(len(running))}
	now := time.Now()
	for _, event := range pending {
		if event.Due.After(now) || r.passedOver.Has(event.Hook) {
			q.Delayed++
		} else if q.Claimable++; q.OldestS == nil {
			q.OldestS = new(int64(now.Sub(event.Due).Seconds()))
		}
	}
	return []QueueStatus{q}, err
}

func (r eventReader) backlog(ctx context.Context, _ []string) ([]QueueStatus, error) {
	return r.status(ctx, nil)
}

// all has the running events first, and then the pending ones as they are due.
func (r eventReader) all(ctx context.Context) (events []Job, err error) {
	pending, running, err := r.read(ctx)
	add := func(j Job) {
		j.Queue, j.Source, j.MaxAttempts, j.Cost = jobs.Cron.Name(), jobs.Cron.Name(), 1, 1
		events = append(events, j)
	}
	for _, job := range running {
		add(Job{ID: job.ID, Handler: job.Handler, Status: Processing, Attempts: 1})
	}
	for _, event := range pending {
		due := event.Due.UTC().Format(time.DateTime)
		j := Job{ID: event.ID, Handler: event.Hook, Status: Pending, CreatedAt: due, AvailableAt: due, Payload: event.Args}
		if event.Schedule != "" {
			j.Schedule = &event.Schedule
		}
		add(j)
	}
	return events, err
}

func (r eventReader) list(ctx context.Context, _ []string, status string, limit int) (list []JobSummary, err error) {
	events, err := r.all(ctx)
	for _, j := range events {
		wouldFillTheList := j.Status == Pending && r.passedOver.Has(j.Handler)
		if len(list) < limit && (status == "" || status == j.Status) && !wouldFillTheList {
			list = append(list, JobSummary{ID: j.ID, Queue: j.Queue, Handler: j.Handler, Status: j.Status, Attempts: j.Attempts, CreatedAt: j.CreatedAt, Source: j.Source})
		}
	}
	return list, err
}

func (r eventReader) inspect(ctx context.Context, id uint64) (*Inspection, error) {
	events, err := r.all(ctx)
	if i := slices.IndexFunc(events, func(j Job) bool { return j.ID == id }); i >= 0 {
		return &Inspection{Job: events[i], Logs: []LogEntry{}}, err
	}
	return nil, err
}

func (r eventReader) burials(context.Context, []string) ([]Burial, error) { return nil, nil }
