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

// endedAt is work of the parent's that last ended at that time.
type endedAt struct {
	*fakeBackground
	at time.Time
}

func (e *endedAt) LastEnded() time.Time { return e.at }

func (*fakeBackground) LastEnded() time.Time { return time.Time{} }

func TestFlushLooksAgainAfterWorkThatEndedBetweenTwoTicks(t *testing.T) {
	var look *lookedAt
	var work *endedAt
	w := newWorld(t, 0, func(w *world, config *Config) {
		look, work = &lookedAt{fakeJobs: w.jobs}, &endedAt{fakeBackground: w.background}
		config.Flush, config.Backlog, config.Background = true, look, work
	})
	work.working = true
	w.settle()
	w.pass(time.Second)
	look.at, work.at, work.working = w.now.Add(time.Millisecond), w.now.Add(2*time.Millisecond), false
	w.pass(time.Second)
	w.expect("a look from before the work's end does not end the flush", !w.pool.drain.begun())
	look.at = w.now
	w.pass(tickEvery)
	w.expect("a later one does", w.pool.drain.begun())
}
