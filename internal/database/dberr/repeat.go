package dberr

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	mostConflicts = 20
	// pauseStep is how much longer the pause may be after each conflict. It is random, so that the losers do not meet again.
	pauseStep = 10 * time.Millisecond
)

// RepeatOnConflict runs a transaction again while it loses to others, up to a limit.
func RepeatOnConflict(ctx context.Context, transaction func() error) error {
	for tries := 1; ; tries++ {
		err := transaction()
		if !Conflict(err) || tries == mostConflicts {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(time.Duration(tries) * pauseStep)):
		}
	}
}
