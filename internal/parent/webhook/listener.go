package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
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
	// isFailing is by its last answer. One that answers badly or not at all may still take every request, unless it isUnreachable.
	isFailing, isUnreachable atomic.Bool
}

// patience is short only where a request gets through, since a connection may need all the time.
func (l *listener) patience() time.Duration {
	if l.isFailing.Load() && !l.isUnreachable.Load() {
		return timeoutWhileFailing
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
		isTaken, err := s.post(target, next.body, l.patience())
		l.isUnreachable.Store(!isTaken)
		wasFailing := l.isFailing.Swap(err != nil)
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
		s.unsent.Add(-1)
		s.sending.Done()
	}
}

// post reports whether the whole request was sent, whatever came of it.
func (s *Sender) post(target string, body []byte, patience time.Duration) (isTaken bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var isSent atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(wrote httptrace.WroteRequestInfo) {
		if wrote.Err == nil {
			isSent.Store(true)
			s.taken.Add(1)
		}
	}})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return false, withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return isSent.Load(), withoutURL(err)
	}
	_ = response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return true, fmt.Errorf("it answered %d", response.StatusCode)
	}
	return true, nil
}

func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
