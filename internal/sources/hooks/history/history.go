// Package history notes how a pool's actions and events have gone, and writes that down for stats, inspect and the console.
package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

const (
	// These bound what waits in memory while the database takes no writes. What comes after is not noted.
	mostTallies, mostFailures = 20_000, 1_000
	talliesPerWrite           = 200
	longestHook               = 255
	// Only the first mostWhole failures that wait keep more than shortError of their errors.
	mostWhole, shortError      = 100, 16_000
	pruneEvery, pruneRunsEvery = time.Minute, 24 * time.Hour
)

// Recorder is one pool's notes.
type Recorder struct {
	hooks hookclaims.Store
	key   uint64
	// logContext returns the JSON that says where a job ran.
	logContext             func() string
	prunedAt, runsPrunedAt time.Time

	mu       sync.Mutex
	tallies  map[hookclaims.TallyKey]*tally
	failures []hookclaims.Failure
}

type tally struct {
	hookclaims.Tally
	// written is how many of its jobs the database has.
	written int64
}

func (t *tally) jobs() int64 { return t.Completed + t.Failed }

// New makes a recorder.
func New(hooks hookclaims.Store, logContext func() string) *Recorder {
	return &Recorder{hooks: hooks, key: jobs.NewKey(), logContext: logContext, tallies: map[hookclaims.TallyKey]*tally{}}
}

// Note takes in a hook job that has ended.
func (r *Recorder) Note(now time.Time, job jobs.Finished) {
	if job.Refused || !job.Outcome.Spent() {
		return
	}
	key := hookclaims.TallyKey{
		Minute: now.Truncate(time.Minute), Blog: cmp.Or(job.Site.ID, r.hooks.DB.WordPress.Blog),
		Source: job.Job.Source, Hook: jobs.CleanText(job.Job.Handler, longestHook),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	longestError := jobs.MaxErrorText
	if len(r.failures) >= mostWhole {
		longestError = shortError
	}
	// An event that has a row of failure counts as failed. Its retry is another event.
	isRetriedEvent := job.Outcome == jobs.Retried && job.Job.Source == names.Cron
	if job.Outcome != jobs.Completed && !isRetriedEvent && len(r.failures) < mostFailures {
		r.failures = append(r.failures, hookclaims.Failure{
			At: now, Blog: key.Blog, Ref: job.Job.Ref(), Hook: key.Hook, Took: job.Working,
			Error: jobs.CleanText(job.Error, longestError), Trace: jobs.CleanText(job.Trace, shortError), Context: jobs.WithOutput(r.logContext(), job.Output),
		})
	}
	if job.WasGivenUp() {
		return
	}
	if r.tallies[key] == nil {
		if len(r.tallies) == mostTallies {
			return
		}
		r.tallies[key] = &tally{Tally: hookclaims.Tally{TallyKey: key, Durations: map[int64]int64{}}}
	}
	r.tallies[key].add(now, job)
}

func (t *tally) add(now time.Time, job jobs.Finished) {
	t.QueuedS += job.QueuedS
	if job.Outcome != jobs.Completed {
		t.Failed++
		return
	}
	t.Completed++
	t.CompletedAt = now
	t.Durations[toTwoDigits(job.Working.Milliseconds())]++
}

func toTwoDigits(n int64) int64 {
	unit := int64(1)
	for n >= 100*unit {
		unit *= 10
	}
	return (n + unit/2) / unit * unit
}

// Write writes what is new. One goroutine at a time may call it.
func (r *Recorder) Write(ctx context.Context, now time.Time) error {
	tallies, failures := r.unwritten(now)
	for some := range slices.Chunk(tallies, talliesPerWrite) {
		if err := r.hooks.WriteTallies(ctx, r.key, some); err != nil {
			return err
		}
		r.whileLocked(func() {
			for _, t := range some {
				r.tallies[t.TallyKey].written = t.Completed + t.Failed
			}
		})
	}
	for _, failure := range failures {
		if err := r.hooks.WriteFailure(ctx, failure); err != nil {
			return err
		}
		r.whileLocked(func() { r.failures = r.failures[1:] })
	}
	if hasGrown := len(tallies)+len(failures) > 0; !hasGrown || now.Sub(r.prunedAt) < pruneEvery {
		return nil
	}
	r.prunedAt = now
	err := r.hooks.PruneHistory(ctx, now)
	if err != nil || now.Sub(r.runsPrunedAt) < pruneRunsEvery {
		return err
	}
	r.runsPrunedAt = now
	return r.hooks.PruneRuns(ctx, now)
}

// unwritten returns copies. It forgets the tallies that are written and can grow no more.
func (r *Recorder) unwritten(now time.Time) (tallies []hookclaims.Tally, failures []hookclaims.Failure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, t := range r.tallies {
		if t.written < t.jobs() {
			copied := t.Tally
			copied.Durations = maps.Clone(t.Durations)
			tallies = append(tallies, copied)
		} else if now.Sub(key.Minute) > 2*time.Minute {
			delete(r.tallies, key)
		}
	}
	return tallies, slices.Clone(r.failures)
}

func (r *Recorder) whileLocked(work func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	work()
}
