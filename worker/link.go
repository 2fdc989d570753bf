package worker

import (
	"context"
	"net"
	"sync"

	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/signals"
)

// link is the child's side of the socket to the parent.
type link struct {
	encoder *wire.Encoder[wire.Up]
	start   chan *wire.Start
	offers  chan *wire.Offer
	// stopping ends on a stop signal, a stop message, or the parent's death.
	stopping context.Context

	mu      sync.Mutex
	pending *wire.End
	endJob  func(*wire.End)
}

func newLink(conn net.Conn, intents <-chan signals.Intent) *link {
	stopping, stop := context.WithCancel(context.Background())
	l := &link{encoder: wire.NewEncoder[wire.Up](conn), start: make(chan *wire.Start, 1), offers: make(chan *wire.Offer, 4), stopping: stopping}
	go func() {
		for intent := range intents {
			if intent != signals.Reload {
				stop()
			}
		}
	}()
	go func() {
		defer stop()
		for decoder := wire.NewDecoder[wire.Down](conn); ; {
			message, err := decoder.Next()
			switch {
			case err != nil:
				return
			case message.Start != nil:
				l.start <- message.Start
			case message.Offer != nil:
				l.offers <- message.Offer
			case message.End != nil:
				l.deliver(message.End, nil)
			case message.Stop:
				stop()
			}
		}
	}()
	return l
}

// deliver brings together an order to end a job and the means to end it, whichever comes first.
func (l *link) deliver(end *wire.End, endJob func(*wire.End)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if end != nil {
		l.pending = end
	} else {
		l.endJob = endJob
	}
	if l.pending != nil && l.endJob != nil {
		l.endJob(l.pending)
	}
	if l.endJob != nil || end == nil {
		l.pending = nil
	}
}

// send drops errors: without a parent the child still settles its job, and then leaves.
func (l *link) send(message wire.Up) { _ = l.encoder.Send(message) }

func (l *link) log(level, message string, pairs ...any) {
	l.send(wire.Up{Log: &wire.Log{Level: level, Message: message, Pairs: pairs}})
}

func (l *link) stopped() bool { return l.stopping.Err() != nil }
