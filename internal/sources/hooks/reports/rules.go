package reports

import (
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
)

// isGivenUp says that a bury has nothing left to do, which is no error in any source.
func isGivenUp(status string) bool { return status == report.Failed || status == report.Canceled }

// refusesIdle says why a verb is refused for a job that no pool has, if it is.
func refusesIdle(verb report.Verb, job jobs.Ref, status string) error {
	givesUp := verb == report.Cancel || verb == report.Bury
	switch {
	case status == report.Processing:
		return fmt.Errorf("job %d is running in one of the site's own runners, which no pool can end", job.ID)
	case verb == report.Bury && isGivenUp(status):
		return nil
	case givesUp && status != report.Pending:
		return fmt.Errorf("job %d is %s already, so there is nothing to %s", job.ID, status, verb)
	case verb == report.Run && status != report.Pending:
		return report.NotPending(job.ID, status)
	case verb == report.Retry && status == report.Pending:
		return fmt.Errorf("job %d is pending already; `run` makes it due now", job.ID)
	}
	return nil
}

func refusesFailedEvent(verb report.Verb, id uint64, now report.State, event hookclaims.KeptEvent) error {
	switch isGone := now.Stamp == 0; {
	case isGone:
		return report.UnknownJob(id)
	case verb == report.Retry && event.Args == nil:
		return fmt.Errorf("job %d cannot be retried, since its arguments were not kept: they are over %d kB, or an earlier release ran it", id, hookjob.LongestArgs>>10)
	}
	return nil
}
