package pool

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/signals"
)

// event is something that the loop must know of. These are all that there are.
type event interface{ isEvent() }

type (
	childSpoke struct {
		child   *child
		message *wire.Up
	}
	// childExited comes once all that the child started is dead too.
	childExited struct {
		child *child
		exit
	}
	// orphanSettled says that the claims of a dead child have ended, if it had any.
	orphanSettled struct {
		child   *child
		settled []*jobs.Finished
	}

	signalled   struct{ intent signals.Intent }
	drainAsked  struct{}
	codeChanged struct{}
	gaveUp      struct{ why error }
	statusAsked struct{ answer chan<- Status }
	scaleAsked  struct{ bounds Bounds }
	rationGiven struct{ jobs int }
	cancelAsked struct{ job jobs.SiteRef }

	backlogChanged struct{}
	readingDue     struct{}
	memoryRead     struct{ memory.Reading }
	ticked         struct{}
)

func (childSpoke) isEvent()     {}
func (childExited) isEvent()    {}
func (orphanSettled) isEvent()  {}
func (signalled) isEvent()      {}
func (drainAsked) isEvent()     {}
func (codeChanged) isEvent()    {}
func (gaveUp) isEvent()         {}
func (statusAsked) isEvent()    {}
func (scaleAsked) isEvent()     {}
func (rationGiven) isEvent()    {}
func (cancelAsked) isEvent()    {}
func (backlogChanged) isEvent() {}
func (readingDue) isEvent()     {}
func (memoryRead) isEvent()     {}
func (ticked) isEvent()         {}

func (p *Pool) handle(now time.Time, e event) {
	switch e := e.(type) {
	case childSpoke:
		p.onMessage(now, e.child, e.message)
	case childExited:
		p.onExit(now, e.child, e.exit)
	case orphanSettled:
		p.onOrphanSettled(now, e.child, e.settled)
	case signalled:
		p.onIntent(now, e.intent)
	case drainAsked:
		p.beginDrain(now)
	case codeChanged:
		p.renewPHP()
	case gaveUp:
		p.giveUp(now, e.why)
	case statusAsked:
		e.answer <- p.fullStatus(now)
	case scaleAsked:
		p.scale(e.bounds)
	case rationGiven:
		p.ration = e.jobs
	case cancelAsked:
		p.cancel(e.job)
	case backlogChanged: // there is only to reconcile
	case readingDue:
		p.beginReading()
	case memoryRead:
		p.onReading(now, e.Reading)
	case ticked:
		p.endOverdue(now)
		p.sampleSize(now)
	}
}

func (p *Pool) onIntent(now time.Time, intent signals.Intent) {
	switch intent {
	case signals.Reload:
		p.reload(now)
	case signals.Drain:
		p.drainAndExit(now)
	case signals.Abort:
		p.drainAndExit(now)
		p.abort(now, "interrupted again")
	}
	if p.config.AfterSignal != nil {
		p.config.AfterSignal()
	}
}

// post hands an event to the loop, from another goroutine.
func (p *Pool) post(ctx context.Context, e event) {
	select {
	case p.events <- e:
	case <-p.stopped:
	case <-ctx.Done():
	}
}
