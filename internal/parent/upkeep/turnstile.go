package upkeep

import (
	"context"
	"sync"
	"time"
)

// turnLength is how long one piece of work keeps the next waiting.
const turnLength = 500 * time.Millisecond

// turnstile lets work through one piece at a time, so that a crowd of it shares one connection or one
// PHP process. Work that is slow, as a site's hook may be, loses its turn and holds nobody up.
type turnstile struct{ turn, places chan struct{} }

func newTurnstile(most int) *turnstile {
	return &turnstile{turn: make(chan struct{}, 1), places: make(chan struct{}, most)}
}

func (t *turnstile) enter(ctx context.Context) (leave func(), err error) {
	select {
	case t.places <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	t.turn <- struct{}{}
	endTurn := sync.OnceFunc(func() { <-t.turn })
	overstay := time.AfterFunc(turnLength, endTurn)
	return func() {
		overstay.Stop()
		endTurn()
		<-t.places
	}, nil
}
