package webhook

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// singleListener serves one connection at a time, for as long as the client keeps it open, and has room for five to wait.
type singleListener struct {
	backlog  chan net.Conn
	received int
	// answer takes the request's number, from one.
	answer func(int) (status string, after time.Duration)
}

// dial tries again as TCP does, and later each time.
func (l *singleListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	for pause := time.Second; pause < 30*time.Second; pause *= 2 {
		select {
		case l.backlog <- server:
			return client, nil
		default:
			time.Sleep(pause)
		}
	}
	return nil, context.DeadlineExceeded
}

func (l *singleListener) serve(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case connection := <-l.backlog:
			l.answerAll(connection)
		}
	}
}

func (l *singleListener) answerAll(connection net.Conn) {
	defer func() { _ = connection.Close() }()
	for requests := bufio.NewReader(connection); ; {
		request, err := http.ReadRequest(requests)
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, request.Body)
		l.received++
		status, after := l.answer(l.received)
		time.Sleep(after)
		_, _ = io.WriteString(connection, "HTTP/1.1 "+status+"\r\nContent-Length: 0\r\n\r\n")
	}
}

func startSending(t *testing.T, workers int, to *singleListener) *rig {
	r := &rig{T: t}
	r.Sender = Start(func(context.Context, jobs.Site) (map[string][]string, error) {
		return map[string][]string{jobs.HookCompleted: {"http://listener.test/"}}, nil
	}, workers, nil, slog.New(slog.NewTextHandler(r, nil)))
	to.backlog = make(chan net.Conn, 5)
	r.client.Transport.(*http.Transport).DialContext = to.dial
	go to.serve(t.Context())
	return r
}

// sendAndStop returns once the sender has stopped and the listener has served what it took.
func sendAndStop(t *testing.T, count, workers int, to *singleListener) *rig {
	r := startSending(t, workers, to)
	r.announce(count, 0)
	r.Close(t.Context())
	if left := r.unsent.Load(); left > 0 {
		t.Errorf("the sender stopped with %d unsent", left)
	}
	time.Sleep(time.Hour)
	synctest.Wait()
	return r
}

func TestListenerThatServesOneAtATimeGetsEachWebhookOnce(t *testing.T) {
	for _, workers := range []int{1, 8, 64} {
		for _, each := range []time.Duration{10 * time.Millisecond, 700 * time.Millisecond, 4 * time.Second} {
			synctest.Test(t, func(t *testing.T) {
				to := &singleListener{answer: func(int) (string, time.Duration) { return "200 OK", each }}
				r := sendAndStop(t, 200, workers, to)
				if to.received != 200 || strings.Contains(r.logged.String(), "WARN") {
					t.Errorf("%d workers, %s each: it got %d of 200\n%s", workers, each, to.received, r.logged.String())
				}
			})
		}
	}
}

func TestListenerThatAnswersAnErrorIsGivenAsLongAsBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to := &singleListener{answer: func(int) (string, time.Duration) { return "500 Internal Server Error", 2 * time.Second }}
		sendAndStop(t, 50, 8, to).expectOnce(`still failing at the stop" failed=50`)
		if to.received != 50 {
			t.Errorf("it got %d of 50", to.received)
		}
	})
}

func TestJobsWaitForAMinuteForAListenerThatStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startSending(t, 4, &singleListener{answer: func(number int) (string, time.Duration) {
			return "200 OK", time.Duration(min(number-1, 1)) * 10 * time.Minute
		}})
		runJobsFor := func(span time.Duration) (started int) {
			for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(gather) {
				if !r.IsBehind(0, "") {
					r.announce(10, 0)
					started += 10
				}
			}
			return started
		}
		if started := runJobsFor(longestStall - timeout); started > 2*mostArrears {
			t.Errorf("%d jobs started in the stall", started)
		}
		if started := runJobsFor(longestStall); started < 10*mostArrears {
			t.Errorf("only %d jobs started after it", started)
		}
		r.Close(t.Context())
		r.expectOnce("stopping with webhooks unsent")
		r.expectOnce("still failing at the stop")
		time.Sleep(24 * time.Hour)
	})
}

func TestLogCountsTheDeliveriesThatFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := sendAndStop(t, 10, 1, &singleListener{answer: func(number int) (string, time.Duration) {
			if number <= 7 {
				return "503 Service Unavailable", 0
			}
			return "200 OK", 0
		}})
		r.expectOnce("it answered 503")
		r.expectOnce(`works again" host=listener.test failed=7`)
	})
}
