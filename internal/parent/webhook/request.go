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

func newClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// A connection that is kept open would shut the others out of a listener that serves one at a time.
	transport.DisableKeepAlives = true
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// deliver reports whether the listener took the connection, whatever came of it.
// One that has served others meanwhile was only full. It has seen nothing of the request, so it is asked again.
func (s *Sender) deliver(target string, l *listener, body []byte) (isTaken bool, err error) {
	for {
		progressBefore := l.progress()
		isTaken, err = s.post(target, l, body)
		if isTaken || l.progress() == progressBefore {
			return isTaken, err
		}
	}
}

func (s *Sender) post(target string, l *listener, body []byte) (bool, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	var isTaken atomic.Bool
	connected := make(chan struct{}, 1)
	go func() {
		select {
		case <-ctx.Done():
		case <-time.After(l.patience()):
		case <-connected:
			s.awaitTurn(ctx, l)
		}
		cancel(context.DeadlineExceeded)
	}()
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		isTaken.Store(true)
		pace.Wake(connected)
		l.connections.Add(1)
		s.progress.Add(1)
	}})
	request, err := http.NewRequestWithContext(traced, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return false, withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return isTaken.Load(), withoutURL(err)
	}
	_ = response.Body.Close()
	l.answers.Add(1)
	l.answeredAt.Store(time.Now().Unix())
	s.progress.Add(1)
	if response.StatusCode >= http.StatusMultipleChoices {
		return true, fmt.Errorf("it answered %d", response.StatusCode)
	}
	return true, nil
}

// awaitTurn returns when a request that has its connection is to be given up. A listener may serve one at a time,
// so while it answers others, the request waits for as long as those ahead of it may take.
func (s *Sender) awaitTurn(ctx context.Context, l *listener) {
	for range s.atOnce {
		answersBefore := l.answers.Load()
		select {
		case <-ctx.Done():
			return
		case <-time.After(l.patience()):
		}
		if l.answers.Load() == answersBefore {
			return
		}
	}
}

func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
