package webhook

import (
	"context"
	"errors"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/pace"
)

type delivery struct {
	body []byte
	of   origin
	// isInArrears is false if the listener could not be reached when it came.
	isInArrears bool
}

type listener struct {
	deliveries chan delivery
	bytes      atomic.Int64
	senders    atomic.Int64
	// connections counts those that it has taken, and answers its answers, good or bad.
	connections, answers atomic.Int64
	// failures counts the deliveries that have failed since the last good answer.
	failures atomic.Int64
	// These are by the last delivery. A listener that isSilent took it, and gave no answer in time.
	isUnreachable, isSilent atomic.Bool
	// answeredAt is in Unix seconds.
	answeredAt atomic.Int64
}

// hasStalled reports whether one that answered a moment ago has let a delivery time out. Its queue of connections may be full.
func (l *listener) hasStalled(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) && time.Since(time.Unix(l.answeredAt.Load(), 0)) < longestStall
}

func (l *listener) progress() int64 { return l.connections.Load() + l.answers.Load() }

func (l *listener) patience() time.Duration {
	if l.isSilent.Load() {
		return timeoutWhileSilent
	}
	return timeout
}

// dismissIdleListeners keeps a network, where each site may have its own, from having a queue and senders for every one.
func (s *Sender) dismissIdleListeners() {
	if len(s.listeners) < mostIdleListeners {
		return
	}
	for target, l := range s.listeners {
		if l.bytes.Load() == 0 {
			close(l.deliveries)
			delete(s.listeners, target)
		}
	}
}

// finishDeliveries waits for those that are queued, and ends the senders.
func (s *Sender) finishDeliveries() {
	s.sending.Wait()
	for _, l := range s.listeners {
		close(l.deliveries)
	}
}

func (s *Sender) enqueue(target string, e event) {
	l := s.listeners[target]
	if l == nil {
		l = &listener{deliveries: make(chan delivery, maxEvents)}
		s.listeners[target] = l
	}
	if len(l.deliveries) == maxEvents || l.bytes.Load() > maxBytes {
		s.dropped.Add(1)
		return
	}
	next := delivery{e.body(), origin{e.job.Site.ID, e.job.Job.Source}, !l.isUnreachable.Load()}
	if next.isInArrears {
		s.arrears.add(next.of, 1)
	}
	l.bytes.Add(int64(len(next.body)))
	s.unsent.Add(1)
	s.sending.Add(1)
	l.deliveries <- next
	if l.senders.Load() < s.atOnce {
		l.senders.Add(1)
		go s.serve(target, l)
	}
}

func (s *Sender) serve(target string, l *listener) {
	for next := range l.deliveries {
		isTaken, err := s.deliver(target, l, next.body)
		l.isUnreachable.Store(!isTaken && !l.hasStalled(err))
		l.isSilent.Store(isTaken && errors.Is(err, context.DeadlineExceeded))
		s.logOutcome(target, l, err)
		if next.isInArrears && s.arrears.add(next.of, -1) == mostArrears-1 {
			pace.Wake(s.caughtUp)
		}
		l.bytes.Add(-int64(len(next.body)))
		s.unsent.Add(-1)
		s.sending.Done()
	}
}

func (s *Sender) logOutcome(target string, l *listener, err error) {
	if err != nil {
		s.unreported.Add(1)
		if l.failures.Add(1) == 1 {
			s.log.Warn("a webhook's listener is failing", "host", hostOf(target), "error", err.Error())
		}
	} else if failed := l.failures.Swap(0); failed > 0 {
		s.unreported.Add(-failed)
		s.log.Info("a webhook's listener works again", "host", hostOf(target), "failed", failed)
	}
}

// hostOf is all that the log may have of a URL, since the rest is often its secret.
func hostOf(target string) string {
	parsed, err := url.Parse(target)
	if err != nil {
		return "(not a URL)"
	}
	return parsed.Host
}
