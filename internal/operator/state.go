package operator

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// State is how a job stood when someone saw it. A change that was decided on then holds only while the job still stands so.
type State struct {
	Status string
	// Stamp tells a job that has come back to its status, as by a retry and another failure, from one that has stayed.
	Stamp uint32
}

// The SQL of each source's Stamp.
const (
	// queuetyStamp is on {jobs} j. It leaves a waiting job's times out, or one that keeps snoozing could never be cancelled.
	// The time of its end is there since the plugin's own retry begins the attempts again.
	queuetyStamp = `CRC32(CONCAT_WS(' ', j.attempts, CASE WHEN ` + isGivenUp + ` THEN j.failed_at WHEN j.status = 'completed' THEN j.completed_at END))`
	// actionStamp is on {actions} a. IdleAction.php checks the same under the row's lock.
	actionStamp = `CRC32(CONCAT_WS(' ', a.attempts, a.scheduled_date_gmt))`
	// failedEventStamp is on the rows of one event in {hook_failures}. An event that has not ended has none.
	failedEventStamp = `COALESCE(CRC32(MAX(failed_at)), 0)`
)

// States has some jobs of one source, by id.
type States map[uint64]State

// IDs lists them, lowest first.
func (s States) IDs() []uint64 { return slices.Sorted(maps.Keys(s)) }

// ChangeSince says how the job has changed since it was seen, and is nil if it has not, or was not seen.
func (s States) ChangeSince(id uint64, now State) error {
	switch seen, wasSeen := s[id]; {
	case !wasSeen || now == seen:
		return nil
	case now.Status == seen.Status:
		return fmt.Errorf("job %d has been run or changed since it was picked, and is %s again", id, now.Status)
	}
	return fmt.Errorf("job %d has become %s since it was picked", id, now.Status)
}

// States returns those of the jobs that exist, and are in one of the queues if any are given.
func (o *Operator) States(ctx context.Context, source jobs.Source, ids []uint64, queues []string) (States, error) {
	return o.readers[source].states(ctx, Filter{IDs: ids, Queues: queues}, len(ids))
}
