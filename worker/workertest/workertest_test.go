package workertest_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/worker"
	"github.com/queuety-pool/queuety-pool/worker/workertest"
)

func TestOutcomeIsWhatAPoolWouldDo(t *testing.T) {
	failure := errors.New("no")
	for _, c := range []struct {
		attempt         int
		returned, cause error
		want            string
	}{
		{1, worker.Permanent(nil), nil, "completed 0s"},
		{2, failure, nil, "retried 0s"},
		{3, failure, nil, "buried 0s"},
		{3, fmt.Errorf("busy: %w", worker.Snooze(time.Minute)), nil, "snoozed 1m0s"},
		{1, worker.Snooze(-time.Minute), nil, "snoozed 0s"},
		{1, errors.Join(worker.Snooze(time.Minute), worker.Permanent(failure)), nil, "buried 0s"},
		{1, nil, worker.ErrOutOfMemory, "retried 0s"},
		{3, worker.Snooze(time.Minute), context.DeadlineExceeded, "buried 0s"},
		{1, nil, worker.ErrCancelled, "buried 0s"},
		{3, failure, worker.ErrLeaseLapsed, "released 0s"},
	} {
		ctx, end := context.WithCancelCause(t.Context())
		if c.cause != nil {
			end(c.cause)
		}
		result := workertest.Run(ctx, func(context.Context, worker.Job) error { return c.returned }, worker.Job{Attempt: c.attempt})
		end(nil)
		if got := fmt.Sprint(result.Outcome, " ", result.Snooze); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAnyValueCanBeLogged(t *testing.T) {
	var many []any
	for i := range 20 {
		many = append(many, fmt.Sprint(i), strings.Repeat("x", 1<<20))
	}
	result := workertest.Run(t.Context(), func(ctx context.Context, _ worker.Job) error {
		worker.Logger(ctx).Log(ctx, slog.LevelWarn+1, "values", "none", (*url.Error)(nil), "url", &url.URL{Host: "a"}, "at", time.Unix(0, 0).UTC(),
			slog.Group("in", "list", []int{1}, "level", 1), "level", 2, "func", func() {})
		worker.Logger(ctx).Info("many", many...)
		return nil
	}, worker.Job{})
	const want = "{WARN values map[at:1970-01-01T00:00:00Z field.level:2 func:not JSON: json: unsupported type: func() in.level:1 in.list:[1] none:<nil> url://a]}"
	if got := fmt.Sprint(result.Logs[0]); got != want {
		t.Errorf("got %s", got)
	}
	if fields := result.Logs[1].Fields; len(fields) != 8 || fields["fields_left_out"] != 13.0 || len(fields["0"].(string)) != 8<<10 {
		t.Errorf("got %.40v", fields)
	}
}

func TestHandlerKnowsItsSiteAndCanBeCalledDirectly(t *testing.T) {
	handler := worker.JSON(func(ctx context.Context, _ worker.Job, payload map[string]int) error {
		worker.Progress(ctx, 1)
		site, inNetwork := worker.SiteOf(ctx)
		return fmt.Errorf("%v %v %t %t", payload, site, inNetwork, worker.Logger(ctx) == slog.Default())
	})
	empty := worker.Job{Payload: []byte("[]")}
	got := fmt.Sprint(workertest.RunOn(t.Context(), worker.Site{ID: 2, URL: "a/"}, handler, empty).Err, "; ", handler(t.Context(), worker.Job{}))
	if got != "map[] {2 a/} true false; map[] {0 } false true" {
		t.Errorf("got %s", got)
	}
}
