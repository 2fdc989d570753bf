package webhook

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
)

type listener struct {
	bodies  chan []byte
	bytes   atomic.Int64
	senders atomic.Int64
	failing atomic.Bool
}

// dismissIdleListeners keeps a network, where each site may have its own, from having a queue and senders for every one.
func (s *Sender) dismissIdleListeners() {
	if len(s.listeners) < mostIdleListeners {
		return
	}
	for target, l := range s.listeners {
		if l.bytes.Load() == 0 {
			close(l.bodies)
			delete(s.listeners, target)
		}
	}
}

func (s *Sender) enqueue(target string, body []byte) {
	l := s.listeners[target]
	if l == nil {
		l = &listener{bodies: make(chan []byte, maxEvents)}
		s.listeners[target] = l
	}
	if len(l.bodies) == maxEvents || l.bytes.Load() > maxBytes {
		s.dropped.Add(1)
		return
	}
	l.bytes.Add(int64(len(body)))
	s.sending.Add(1)
	l.bodies <- body
	if l.senders.Load() < perListener {
		l.senders.Add(1)
		go s.serve(target, l)
	}
}

func (s *Sender) serve(target string, l *listener) {
	for body := range l.bodies {
		err := s.post(target, body)
		wasFailing := l.failing.Swap(err != nil)
		if err != nil && !wasFailing {
			// The rest of a URL is often its secret.
			host := "(not a URL)"
			if parsed, err := url.Parse(target); err == nil {
				host = parsed.Host
			}
			s.log.Warn("a webhook's listener is failing", "host", host, "error", err.Error())
		}
		l.bytes.Add(-int64(len(body)))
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
