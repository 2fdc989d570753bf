package operator

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/store"
)

// Selection is some jobs of one source of one site.
type Selection struct {
	Place  report.Place
	Source jobs.Source
	Jobs   report.States
}

// Select returns up to limit jobs that match, and that the verb is meant for when it is used on many at once.
func (s Scope) Select(ctx context.Context, verb report.Verb, f report.Filter, limit int) (selections []Selection, err error) {
	f.Statuses = slices.DeleteFunc(verb.StatusesInBulk(), func(status string) bool { return !f.Allows(status) })
	for _, p := range s.parts() {
		changer, canChange := p.reports().(source.JobChanger)
		if !canChange || len(f.Statuses) == 0 || limit == 0 {
			continue
		}
		states, err := changer.States(ctx, f, limit)
		if err := p.explain(err); err != nil {
			return nil, err
		}
		if len(states) > 0 {
			selections, limit = append(selections, Selection{p.Place, p.Source, states}), limit-len(states)
		}
	}
	return selections, nil
}

// Changer is for a scope of one source of one site.
func (s Scope) Changer() (source.JobChanger, error) {
	return As[source.JobChanger](s, "be retried, cancelled, buried or deleted")
}

// States returns those of the jobs that exist, and are in one of the queues if any are given. It is for a scope of one site.
func (s Scope) States(ctx context.Context, of jobs.Source, ids []uint64, queues []string) (report.States, error) {
	changer, err := s.Only(of).Changer()
	if err != nil {
		return nil, err
	}
	return changer.States(ctx, report.Filter{IDs: ids, Queues: queues}, len(ids))
}

// Apply makes a change in a scope of one site. One job's refusal stops no other. With an error, the result still has what was done until then.
func (s Scope) Apply(ctx context.Context, change report.Change) (report.Changed, error) {
	changer, err := s.Only(change.Source).Changer()
	if err != nil {
		return report.Changed{}, err
	}
	if change.Progress == nil {
		change.Progress = func(int) {}
	}
	change.IDs = slices.Compact(slices.Sorted(slices.Values(change.IDs)))
	if change.Verb != report.Delete {
		changed, err := changer.Apply(ctx, change)
		if isToRun := change.Verb == report.Run || change.Verb == report.Retry; isToRun && err == nil && !change.IsDryRun {
			changed.Remarks = append(changed.Remarks, s.Only(change.Source).remarksOnQueued(ctx, changed)...)
		}
		return changed, err
	}
	slices.Reverse(change.IDs)
	changed, err := changer.Apply(ctx, change)
	slices.Reverse(changed.Done)
	slices.Reverse(changed.Refused)
	return changed, err
}

// mostRemarkedOn keeps a change to many jobs quick, and its remarks few.
const mostRemarkedOn = 5

// remarksOnQueued says which jobs have a new id, and what still keeps one from starting that was meant to run now.
func (s Scope) remarksOnQueued(ctx context.Context, changed report.Changed) (remarks []string) {
	reports := s.parts()[0].reports()
	for _, id := range changed.Done[:min(len(changed.Done), mostRemarkedOn)] {
		if newID, hasMoved := changed.NewIDs[id]; hasMoved && newID != id {
			remarks, id = append(remarks, fmt.Sprintf("Job %d now has the id %d.", id, newID)), newID
		}
		found, _ := reports.Inspect(ctx, id) // the change is made, whatever comes of this
		explainer, canExplain := reports.(source.WaitingReports)
		if !canExplain || found == nil || found.Status != report.Pending {
			continue
		}
		if waiting, _ := explainer.Blocked(ctx, &found.Job); waiting != nil && (waiting.Reason == jobs.Paused || waiting.Reason == jobs.Dependency) {
			remarks = append(remarks, fmt.Sprintf("Job %d still waits. %s", id, waiting.Text))
		}
	}
	return remarks
}

// Dispatcher is a source's Reports that adds jobs. Without it dispatch is refused.
type Dispatcher interface {
	// Dispatch inserts all the jobs or none. It stops at the first error, its own or the sequence's.
	Dispatch(ctx context.Context, all iter.Seq2[store.Job, error]) (ids []uint64, err error)
}

// ScheduleKeeper is a source's Reports that has schedules of the pool's own. Without it those commands are refused.
type ScheduleKeeper interface {
	SetSchedule(context.Context, store.Periodic) (report.ScheduleSet, error)
	// The others fail if no schedule has the name.
	RemoveSchedule(ctx context.Context, name string) error
	SetSchedulePaused(ctx context.Context, name string, paused bool) error
}
