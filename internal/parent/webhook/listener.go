package webhook

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/queuety-pool/queuety-pool/internal/pace"
)

type delivery struct {
	body []byte
	of   origin
	// isInArrears is false if the listener was failing when it came.
	isInArrears bool
}

type listener struct {
	deliveries chan delivery
	bytes      atomic.Int64
	senders    atomic.Int64
	failing    atomic.Bool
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
	next := delivery{e.body(), origin{e.job.Site.ID, e.job.Job.Source}, !l.failing.Load()}
	if next.isInArrears {
		s.arrears.add(next.of, 1)
	}
	l.bytes.Add(int64(len(next.body)))
	s.sending.Add(1)
	l.deliveries <- next
	if l.senders.Load() < perListener {
		l.senders.Add(1)
		go s.serve(target, l)
	}
}

func (s *Sender) serve(target string, l *listener) {
	for next := range l.deliveries {
		err := s.post(target, next.body)
		if err == nil {
			s.delivered.Add(1)
		}
		wasFailing := l.failing.Swap(err != nil)
		if err != nil && !wasFailing {
			// The rest of a URL is often its secret.
			host := "(not a URL)"
			if parsed, err := url.Parse(target); err == nil {
				host = parsed.Host
			}
			s.log.Warn("a webhook's listener is failing", "host", host, "error", err.Error())
		}
		if next.isInArrears && s.arrears.add(next.of, -1) == mostArrears-1 {
			pace.Wake(s.caughtUp)
		}
		l.bytes.Add(-int64(len(next.body)))
		s.sending.Done()
	}
}

func (s *Sender) post(target string, body []byte) error {
	response, err := s.client.Post(target, "application/json", bytes.NewReader(body))
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	_ = response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}
