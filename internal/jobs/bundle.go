package jobs

import "time"

// A bundle is the quick jobs that a worker claims in one commit under --batch, runs one after another, and settles
// in one commit. It is not called a batch here, since Queuety has that word for something else.
const (
	// MaxBundle is the most jobs in one.
	MaxBundle = 128
	// BundleTime is how long one lasts at most. The job that is running then goes on alone, and the rest are given back.
	BundleTime = 70 * time.Millisecond
	// MaxBundledPayload is the largest payload in one, since all of them are in memory at once.
	MaxBundledPayload = 64 << 10
)

// IsPlainCompletion reports whether the result can wait for the end of a bundle: nothing of it is written, and nothing must follow it.
func (r *Result) IsPlainCompletion() bool { return r.Outcome == Completed && !r.Written }
