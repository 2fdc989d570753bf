package worker

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Permanent marks an error that no further attempt could mend. A handler that returns it, wrapped or not, has its job
// buried at once, whatever attempts are left. It is nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return jobs.Permanent{Err: err}
}

// IsPermanent reports whether a handler that returns the error has its job buried at once.
func IsPermanent(err error) bool { return jobs.IsPermanent(err) }

// Snooze returns an error that is no failure. A handler that returns it, wrapped or not, has its job run again once that
// time has passed. No attempt is spent and no webhook fires, so a job can snooze without end.
//
// The time is kept between zero and ten years. An error that is also [Permanent] buries the job.
func Snooze(wait time.Duration) error { return jobs.Snooze(min(max(wait, 0), jobs.LongestWait)) }

// SnoozeOf reports whether a handler that returns the error has its job snoozed, and for how long.
func SnoozeOf(err error) (wait time.Duration, isSnooze bool) {
	snooze, isSnooze := jobs.SnoozeOf(err)
	return time.Duration(snooze), isSnooze
}
