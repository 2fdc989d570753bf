package child

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/signals"
)

// answerTimeout is how long a finished job waits for the parent's answer before it settles alone.
const answerTimeout = 100 * time.Millisecond

// link is the child's side of the socket to the parent.
type link struct {
	encoder *wire.Encoder[wire.Up]
	reader  *reader
	log     *slog.Logger

	start  chan *wire.Start
	offers chan *wire.Offer
	orders orders
	// siteChanged holds the parent's word that the site has changed, until that is heeded.
	siteChanged chan struct{}

	// alive ends with the parent's death.
	alive context.Context
	// stopping ends with that too, and on a stop signal or a stop message.
	stopping context.Context
	stop     context.CancelFunc
}

func newLink(socket *os.File, intents <-chan signals.Intent) *link {
	l := &link{encoder: wire.NewEncoder[wire.Up](socket), start: make(chan *wire.Start, 1), offers: make(chan *wire.Offer, 4)}
	l.siteChanged = make(chan struct{}, 1)
	l.log = wire.NewLogger(func(line *wire.Log) { l.send(wire.Up{Log: line}) })
	var parentDied context.CancelFunc
	l.alive, parentDied = context.WithCancel(context.Background())
	l.stopping, l.stop = context.WithCancel(l.alive)
	l.reader = startReader(socket, l.deliver, parentDied)
	go func() {
		for intent := range intents {
			if intent != signals.Reload {
				l.stop()
			}
		}
	}()
	return l
}

func (l *link) deliver(message wire.Down) {
	switch {
	case message.Offer != nil:
		l.offers <- message.Offer
	case message.Start != nil:
		l.start <- message.Start
	case message.End != nil:
		l.orders.deliver(message.End)
	case message.SiteChanged:
		pace.Wake(l.siteChanged)
	case message.Stop:
		l.stop()
	}
}

// answerToDone waits for the offer that answers Done, and is an empty one if none comes.
func (l *link) answerToDone() *wire.Offer {
	if len(l.offers) == 0 {
		l.reader.readHere()
	}
	select {
	case offer := <-l.offers:
		return offer
	case <-l.stopping.Done():
	case <-time.After(answerTimeout):
	}
	return &wire.Offer{}
}

// send drops errors: without a parent the child still settles its job, and then leaves.
func (l *link) send(message wire.Up) { _ = l.encoder.Send(message) }

// beat shows the parent that a child with a claim is alive, and how much of its lease is used up.
func (l *link) beat(used time.Duration) { l.send(wire.Up{Beat: &wire.Beat{Age: used}}) }

// sayLeaving keeps the parent from taking a child that is slow to exit for a frozen one, or, if it was signalled by someone else, for one that still serves.
func (l *link) sayLeaving() {
	l.send(wire.Up{Leaving: wire.Signalled})
	l.beat(0)
}

// complain is a beat with a database error that the child is waiting out.
func (l *link) complain(err error) {
	l.send(wire.Up{Beat: &wire.Beat{Error: jobs.CleanText(err.Error(), jobs.MaxErrorText), Permanent: dberr.Permanent(err)}})
}

func (l *link) stopped() bool { return l.stopping.Err() != nil }

// whileBeating is the WhileBeating of source.Child.
func (l *link) whileBeating(wait func()) { eachSecondOf(wait, func() { l.beat(0) }) }

// eachSecondOf runs wait, and calls do meanwhile.
func eachSecondOf(wait, do func()) {
	waiting, done := context.WithCancel(context.Background())
	defer done()
	go func() {
		for pace.Sleep(waiting, time.Second) {
			do()
		}
	}()
	wait()
}
