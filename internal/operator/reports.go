package operator

import (
	"context"
	"fmt"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// reader answers the reports for one source. The methods of Operator and Scope say what each returns.
type reader interface {
	status(ctx context.Context, queues []string) ([]QueueStatus, error)
	backlog(ctx context.Context, queues []string) ([]QueueStatus, error)
	// page returns up to limit jobs from a place in its list, which is zero for the start. next is the place after them, and zero at the end.
	page(ctx context.Context, f Filter, from uint64, limit int) (rows []JobSummary, next uint64, err error)
	states(ctx context.Context, f Filter, limit int) (States, error)
	failures(ctx context.Context, f Filter) (groups []FailureGroup, isPartial bool, err error)
	// inspect returns nil if the source has no such job.
	inspect(ctx context.Context, id uint64) (*Inspection, error)
	running(ctx context.Context, queues []string) ([]RunningJob, error)
	buried(ctx context.Context, queues []string) (BuriedNow, error)
}

// gather joins the rows of every source. The list is never nil, so that JSON shows none as [].
func gather[T any](o *Operator, read func(reader) ([]T, error)) ([]T, error) {
	all := []T{}
	for _, source := range o.sources() {
		rows, err := read(o.readers[source])
		keepsActionsElsewhere := source == jobs.Actions && dberr.MissingTable(err)
		if err != nil && !keepsActionsElsewhere {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// Status counts the jobs of each queue. It reads every row's index entry.
func (o *Operator) Status(ctx context.Context, queues []string) ([]QueueStatus, error) {
	return gather(o, func(r reader) ([]QueueStatus, error) { return r.status(ctx, queues) })
}

// Backlog is Status for the pending jobs alone, so its cost does not grow with the history.
func (o *Operator) Backlog(ctx context.Context, queues []string) ([]QueueStatus, error) {
	return gather(o, func(r reader) ([]QueueStatus, error) { return r.backlog(ctx, queues) })
}

// List returns up to limit jobs of each source: the newest, or the events that are next.
func (o *Operator) List(ctx context.Context, f Filter, limit int) ([]JobSummary, error) {
	return gather(o, func(r reader) (all []JobSummary, err error) {
		for from := uint64(0); ; {
			var rows []JobSummary
			rows, from, err = r.page(ctx, f, from, limit-len(all))
			if all = append(all, rows...); err != nil || from == 0 || len(all) == limit {
				return all, err
			}
		}
	})
}

// Inspect returns all that is stored of a job. Only one of the sources may have that id.
func (o *Operator) Inspect(ctx context.Context, id uint64) (Inspection, error) {
	found, err := gather(o, func(r reader) ([]Inspection, error) {
		inspection, err := r.inspect(ctx, id)
		if inspection == nil {
			return nil, err
		}
		inspection.findLastFailure()
		return []Inspection{*inspection}, err
	})
	switch {
	case err != nil:
		return Inspection{}, err
	case len(found) == 0:
		return Inspection{}, UnknownJob(id)
	case len(found) == 1:
		return found[0], nil
	}
	var choices []string
	for _, inspection := range found {
		choices = append(choices, fmt.Sprintf("--source=%s for %.80s", inspection.Source, inspection.Handler))
	}
	return Inspection{}, fmt.Errorf("several sources have a job %d; give %s", id, strings.Join(choices, ", or "))
}

// Running returns the first of the jobs that are running. It reads no payload.
func (o *Operator) Running(ctx context.Context, queues []string) ([]RunningJob, error) {
	return gather(o, func(r reader) ([]RunningJob, error) { return r.running(ctx, queues) })
}
