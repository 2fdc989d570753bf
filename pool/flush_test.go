package pool

import (
	"testing"
	"time"
)

// lookedAt is a queue that was last looked at in full at that time.
type lookedAt struct {
	*fakeJobs
	at time.Time
}

func (l *lookedAt) Exhausted(_, since time.Time) bool { return !l.at.Before(since) }

func TestFlushLooksAgainAfterWorkThatEndedBetweenTwoTicks(t *testing.T) {
	var look *lookedAt
	w := newWorld(t, 0, func(w *world, config *Config) {
		look = &lookedAt{fakeJobs: w.jobs}
		config.Flush, config.Backlog = true, look
	})
	work := w.background
	work.working = true
	w.settle()
	w.pass(time.Second)
	look.at, work.endedAt, work.working = w.now.Add(time.Millisecond), w.now.Add(2*time.Millisecond), false
	w.pass(time.Second)
	w.expect("a look from before the work's end does not end the flush", !w.pool.drain.begun())
	look.at = w.now
	w.pass(tickEvery)
	w.expect("a later one does", w.pool.drain.begun())
}
