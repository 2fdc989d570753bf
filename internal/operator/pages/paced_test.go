package pages

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// counted is a query whose answer is how often it has been made.
type counted struct {
	Paced[int64]
	reads, takes atomic.Int64
	fails        atomic.Bool
}

func newCounted(takes time.Duration) *counted {
	c := &counted{}
	c.takes.Store(int64(takes))
	c.Pace = Pace{FreshFor: 2 * time.Second, Patience: time.Second}
	c.Read = func(ctx context.Context) (int64, error) {
		read := c.reads.Add(1)
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(time.Duration(c.takes.Load())):
		}
		if c.fails.Load() {
			return 0, errors.New("down")
		}
		return read, nil
	}
	return c
}

// watch has the viewers each ask every two seconds, and returns once all reads have ended.
func (c *counted) watch(viewers int, span time.Duration) {
	var all sync.WaitGroup
	end := time.Now().Add(span)
	for i := range viewers {
		all.Go(func() {
			for time.Sleep(time.Duration(i) * 170 * time.Millisecond); time.Now().Before(end); time.Sleep(2 * time.Second) {
				c.Get()
			}
		})
	}
	all.Wait()
	time.Sleep(time.Duration(c.takes.Load()))
}

func TestTenViewersCauseNoMoreReadsThanOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one, ten := newCounted(20*time.Millisecond), newCounted(20*time.Millisecond)
		one.watch(1, time.Minute)
		ten.watch(10, time.Minute)
		if one.reads.Load() < 25 || ten.reads.Load() > one.reads.Load() {
			t.Errorf("one viewer caused %d reads, and ten %d", one.reads.Load(), ten.reads.Load())
		}
	})
}

func TestSlowQueryTakesATenthOfTheTimeHoweverSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounted(12 * time.Second) // past the first two timeouts
		c.watch(3, time.Hour)
		if reads, answer := c.reads.Load(), c.Get(); reads > 36 || !answer.IsKnown || !answer.IsOld() {
			t.Errorf("%d reads, and the answer %+v", reads, answer)
		}
		time.Sleep(time.Minute)
	})
}

func TestSpellOfSlowReadsCostsNoRestAfterwards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounted(5 * time.Millisecond)
		c.Get()
		c.takes.Store(int64(3 * time.Second))
		c.watch(1, 15*time.Second)
		c.takes.Store(int64(5 * time.Millisecond))
		time.Sleep(c.FreshFor)
		if answer := c.Get(); answer.Age > time.Second {
			t.Errorf("the answer is %s old", answer.Age)
		}
	})
}

func TestStallShowsItsAgeAndCostsNoRestAfterwards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounted(time.Millisecond)
		c.Get()
		c.takes.Store(int64(4 * time.Second))
		time.Sleep(3 * time.Second)
		c.Get()
		time.Sleep(2 * time.Second)
		if answer := c.Get(); answer.Value != 1 || !answer.IsOld() || !answer.IsInTrouble() || answer.Age < 6*time.Second {
			t.Errorf("during the stall: %+v", answer)
		}
		c.takes.Store(int64(time.Millisecond))
		time.Sleep(3 * time.Second)
		if answer := c.Get(); answer.Value != 3 || answer.IsOld() || answer.IsInTrouble() {
			t.Errorf("after it: %+v", answer)
		}
		c.fails.Store(true)
		time.Sleep(3 * time.Second)
		if answer := c.Get(); answer.IsKnown || answer.Value != 0 || !answer.IsInTrouble() {
			t.Errorf("after an error: %+v", answer)
		}
	})
}
