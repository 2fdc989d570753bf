package backlog

import (
	"context"
	"time"
)

// After reading a profile, old ones wait for refreshPace times as long as that took, and a second if it failed.
const refreshPace = 19

// readProfiles reads the profiles that the gate wants. It runs beside the reader, which never waits for it.
func (b *Backlog) readProfiles(ctx context.Context) {
	var restUntil time.Time
	var failing bool
	for ctx.Err() == nil {
		began := time.Now()
		resting := began.Before(restUntil)
		b.mu.Lock()
		handler, found := b.gate.NextProfile(!resting)
		b.mu.Unlock()
		if !found {
			b.awaitWant(ctx, resting, restUntil)
			continue
		}

		err := b.readProfile(ctx, handler)
		restUntil = time.Now().Add(refreshPace * time.Since(began))
		if err != nil && ctx.Err() == nil {
			restUntil = time.Now().Add(time.Second)
			b.observer.DatabaseError()
			if !failing {
				b.log.Warn("a handler's profile cannot be read; its jobs start without it", "handler", handler, "error", err.Error())
			}
		}
		failing = err != nil
	}
}

func (b *Backlog) awaitWant(ctx context.Context, resting bool, restUntil time.Time) {
	var rested <-chan time.Time
	if resting {
		rested = time.After(time.Until(restUntil))
	}
	select {
	case <-ctx.Done():
	case <-rested:
	case <-b.gate.ProfileWanted():
	}
}

func (b *Backlog) readProfile(ctx context.Context, handler string) error {
	ctx, cancel := context.WithTimeout(ctx, b.patience())
	defer cancel()
	profile, err := b.store.Profile(ctx, handler, b.settings.ProfileWindow)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		b.gate.ProfileFailed(handler)
	} else {
		b.gate.SetProfile(time.Now(), handler, profile)
	}
	signal(b.changed)
	return err
}
