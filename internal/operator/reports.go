package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// reader answers the reports for one source. The methods of Operator say what each returns.
type reader interface {
	status(ctx context.Context, queues []string) ([]QueueStatus, error)
	backlog(ctx context.Context, queues []string) ([]QueueStatus, error)
	list(ctx context.Context, queues []string, status string, limit int) ([]JobSummary, error)
	// inspect returns nil if the source has no such job.
	inspect(ctx context.Context, id uint64) (*Inspection, error)
	running(ctx context.Context, queues []string) ([]RunningJob, error)
	burials(ctx context.Context, queues []string) ([]Burial, error)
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

// List returns up to limit jobs of each source, of one status or of any: the newest, or the events that are next.
func (o *Operator) List(ctx context.Context, queues []string, status string, limit int) ([]JobSummary, error) {
	return gather(o, func(r reader) ([]JobSummary, error) { return r.list(ctx, queues, status, limit) })
}

// Inspect returns all that is stored of a job. Only one of the sources may have that id.
func (o *Operator) Inspect(ctx context.Context, id uint64) (Inspection, error) {
	found, err := gather(o, func(r reader) ([]Inspection, error) {
		inspection, err := r.inspect(ctx, id)
		if inspection == nil {
			return nil, err
		}
		return []Inspection{*inspection}, err
	})
	switch {
	case err != nil:
		return Inspection{}, err
	case len(found) == 0:
		return Inspection{}, unknownJob(id)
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

const recentBurials = 8

// RecentBurials returns the latest few, failed actions among them. It reads no payload.
func (o *Operator) RecentBurials(ctx context.Context, queues []string) ([]Burial, error) {
	all, err := gather(o, func(r reader) ([]Burial, error) { return r.burials(ctx, queues) })
	return latestBurials(all), err
}

func latestBurials(all []Burial) []Burial {
	slices.SortStableFunc(all, func(a, b Burial) int { return cmp.Compare(a.AgoS, b.AgoS) })
	return all[:min(len(all), recentBurials)]
}
