package background

import (
	"context"
	"sync"
	"time"
)

// turnLength is how long one piece of work keeps the next waiting.
const turnLength = 500 * time.Millisecond

// Turns lets work through one piece at a time, so that a crowd of it shares one connection or one
// PHP process. Work that is slow, as a site's hook may be, loses its turn and holds nobody up.
type Turns struct {
	// turn is held by the piece that is going through, and a place by each that is waiting or under way.
	turn, places chan struct{}
}

// NewTurns makes Turns with as many places as work may be done at once.
func (w *Work) NewTurns() *Turns {
	return &Turns{turn: make(chan struct{}, 1), places: make(chan struct{}, w.config.MaxChildren+1)}
}

// Take waits for a turn. The caller calls done when its work is.
func (t *Turns) Take(ctx context.Context) (done func(), err error) {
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
