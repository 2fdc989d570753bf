package worker

import (
	"context"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/signals"
)

const (
	// offerPatience is how long a finished job waits for the parent's answer before it settles alone.
	offerPatience = 100 * time.Millisecond
	// listenAfter is how long after an offer nobody reads the socket. A child that is done by then
	// reads the next offer itself, which saves waking two threads for each short job.
	listenAfter = 20 * time.Millisecond
)

// link is the child's side of the socket to the parent.
type link struct {
	encoder *wire.Encoder[wire.Up]
	decoder *wire.Decoder[wire.Down]
	// listener starts listen. Whoever stops it in time may read the socket, and must reset it.
	listener *time.Timer
	decoding sync.Mutex // never contended; a timer's reset alone does not order memory

	log    *slog.Logger
	start  chan *wire.Start
	offers chan *wire.Offer
	// stopping ends on a stop signal, a stop message, or the parent's death.
	stopping context.Context
	stop     context.CancelFunc
	// parent ends with the parent's death alone.
	parent     context.Context
	parentDied context.CancelFunc

	mu      sync.Mutex
	pending *wire.End
	endJob  func(*wire.End)
}

func newLink(socket *os.File, intents <-chan signals.Intent) *link {
	l := &link{
		encoder: wire.NewEncoder[wire.Up](socket), decoder: wire.NewDecoder[wire.Down](socket),
		start: make(chan *wire.Start, 1), offers: make(chan *wire.Offer, 4),
	}
	l.log = wire.NewLogger(func(line *wire.Log) { l.send(wire.Up{Log: line}) })
	l.parent, l.parentDied = context.WithCancel(context.Background())
	l.stopping, l.stop = context.WithCancel(l.parent)
	go func() {
		for intent := range intents {
			if intent != signals.Reload {
				l.stop()
			}
		}
	}()
	l.listener = time.AfterFunc(time.Hour, l.listen)
	l.listener.Reset(0) // only now, since listen uses the field
	return l
}

func (l *link) listen() {
	for l.receive() {
		continue
	}
}

// receive handles one message, and reports whether the caller is still the socket's reader.
func (l *link) receive() (reading bool) {
	l.decoding.Lock()
	message, err := l.decoder.Next()
	l.decoding.Unlock()
	switch {
	case err != nil:
		l.parentDied()
		return false
	case message.Offer != nil:
		l.listener.Reset(listenAfter)
		l.offers <- message.Offer
		return false
	case message.Start != nil:
		l.start <- message.Start
	case message.End != nil:
		l.deliver(message.End, nil)
	case message.Stop:
		l.stop()
	}
	return true
}

// nextOffer waits for the answer to Done, and is empty if none comes.
func (l *link) nextOffer() *wire.Offer {
	if len(l.offers) == 0 && l.listener.Stop() {
		readable, _ := unix.Poll([]unix.PollFd{{Fd: wire.FD, Events: unix.POLLIN}}, int(listenAfter.Milliseconds()))
		if readable < 1 || l.receive() {
			l.listener.Reset(0)
		}
	}
	select {
	case offer := <-l.offers:
		return offer
	case <-l.stopping.Done():
	case <-time.After(offerPatience):
	}
	return &wire.Offer{}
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

func (l *link) stopped() bool { return l.stopping.Err() != nil }
