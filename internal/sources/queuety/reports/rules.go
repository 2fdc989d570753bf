package reports

import (
	"fmt"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// This file says which jobs each verb is refused for.

var endedWorkflows = []string{"completed", "cancelled", "failed"}

func (j *lockedJob) workflowHasEnded() bool { return slices.Contains(endedWorkflows, j.workflow) }

func (j *lockedJob) isOfOpenWorkflow() bool { return j.workflow != "" && !j.workflowHasEnded() }

func (j *lockedJob) isUnfinished() bool {
	return j.status == report.Pending || j.status == report.Processing
}

// isLeftBehind says that it is a step whose workflow goes on without it.
func (j *lockedJob) isLeftBehind() bool {
	return j.isOfOpenWorkflow() && !j.isUnfinished() && (j.status == report.Completed || j.isOtherStep)
}

// isAwaited says that a batch, a workflow, a chain or a state machine would never hear of it, if it were only buried.
func (j *lockedJob) isAwaited() bool {
	isAwaitedByOther := j.BatchID != 0 || j.hasChainCatch || j.Handler == jobs.MachineHandler
	return j.isUnfinished() && (j.isOfOpenWorkflow() || isAwaitedByOther)
}

func (j *lockedJob) stillRunning() error {
	if !j.isClaimed {
		return fmt.Errorf("job %d is running in one of the plugin's own workers, which no pool can end; "+
			"if that is gone, a pool or `queuety-pool recover` settles the job after QUEUETY_STALE_TIMEOUT", j.ID)
	}
	if j.status == report.Processing {
		return fmt.Errorf("job %d is running; cancel it or wait for it to end, or run `queuety-pool recover` if its worker is gone", j.ID)
	}
	return fmt.Errorf("job %d is running; wait for it to end, or run `queuety-pool recover` if its worker is gone", j.ID)
}

// refusesRetry lets a buried job be queued while it still runs, if it was picked for being buried. It is not claimable until that run ends.
func (j *lockedJob) refusesRetry(wasPicked bool) error {
	switch {
	case j.status == report.Processing, j.isClaimed && !wasPicked:
		return j.stillRunning()
	case j.failedWorkflow.isCompensated:
		return fmt.Errorf("job %d would never run, since workflow %d has failed and has been compensated; dispatch that anew", j.ID, j.failedWorkflow.id)
	case j.workflow == "failed":
		return fmt.Errorf("job %d would never run, since its workflow has failed; use `wp queuety workflow retry %d`", j.ID, j.failedWorkflow.id)
	case j.isPastAction:
		return fmt.Errorf("job %d would do nothing, since its state machine has ended or gone on", j.ID)
	case j.workflowHasEnded():
		return fmt.Errorf("job %d would never run, since its workflow is %s", j.ID, j.workflow)
	case j.isLeftBehind():
		return fmt.Errorf("job %d cannot run again, since workflow %d has gone on from it", j.ID, j.WorkflowID)
	case j.isCountedInOpenBatch:
		return fmt.Errorf("job %d has completed, and batch %d would count it twice; retry it once that has finished", j.ID, j.BatchID)
	case j.key != nil && j.key.Holder != 0 && j.key.Holder != j.ID:
		return fmt.Errorf("job %d has the same unique key as job %d, which is pending or running", j.ID, j.key.Holder)
	}
	return nil
}

func (j *lockedJob) refusesGivingUp(verb report.Verb) error {
	switch {
	case j.status == report.Completed:
		return fmt.Errorf("job %d has completed, so there is nothing to %s", j.ID, verb)
	case j.status == report.Processing && !j.isClaimed:
		// One of the plugin's workers has it, and nothing would keep a retry from running beside that.
		return j.stillRunning()
	case verb == report.Cancel && !j.isUnfinished() && !j.runs:
		return fmt.Errorf("job %d is %s already, so there is nothing to cancel", j.ID, j.status)
	}
	return nil
}

// refusesDelete takes the jobs that go with it.
func (j *lockedJob) refusesDelete(deleted []uint64) error {
	waiting := slices.DeleteFunc(j.dependants, func(id uint64) bool { return slices.Contains(deleted, id) })
	switch {
	case j.isClaimed || j.status == report.Processing:
		return j.stillRunning()
	case j.hasNotice:
		return fmt.Errorf("job %d is buried, and its batch or workflow has yet to hear of that; "+
			"delete it where the site loads, or once a pool that has the site and its queue has run", j.ID)
	case len(waiting) > 0:
		return fmt.Errorf("job %d depends on job %d and could never run; delete or bury it first", waiting[0], j.ID)
	case j.status == report.Completed && j.isOfOpenWorkflow():
		return fmt.Errorf("job %d is a step of workflow %d, which has not ended and may count on it", j.ID, j.WorkflowID)
	}
	return nil
}
