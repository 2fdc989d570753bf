// Package worker is the way to write handlers for queuety-pool in Go.
// Build a program that calls Main or Run, and name it with the pool's --child flag.
// Package workertest runs a handler in a unit test.
package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/queuety-pool/queuety-pool/internal/child"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
)

// Job is one attempt at a job.
type Job struct {
	ID          uint64
	Queue       string
	Handler     string
	Payload     []byte // as it was dispatched, byte for byte
	Attempt     int    // 1 on the first
	MaxAttempts int
}

// Handler runs a job. Returning nil completes it; an error or a panic fails the attempt.
// [Permanent] and [Snooze] make errors that ask for something else.
//
// The context's deadline is the job's timeout. It also ends whenever the job must stop, and [context.Cause] says why:
// see [ErrTimeout] and the errors beside it. A drain does not end it. A handler that does not then return promptly
// is stopped by ending the process.
type Handler func(ctx context.Context, job Job) error

// JSON makes a Handler of a function that takes the payload decoded, as by [json.Unmarshal].
// A payload that does not decode is [Permanent]. An empty one is the zero value.
func JSON[T any](handle func(ctx context.Context, job Job, payload T) error) Handler {
	return func(ctx context.Context, job Job) error {
		var payload T
		// The plugin stores an empty object as a list, which no struct or map would take.
		if err := json.Unmarshal(job.Payload, &payload); err != nil && !jobs.IsEmptyPayload(job.Payload) {
			return Permanent(fmt.Errorf("decode the payload: %w", err))
		}
		return handle(ctx, job, payload)
	}
}

// Handlers maps the handler column to code.
type Handlers map[string]Handler

// Main serves the pool that started this process, one job at a time, and then exits.
func Main(handlers Handlers) {
	switch err := Run(handlers); {
	case errors.Is(err, child.ErrNoPool):
		os.Exit(2)
	case err != nil:
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Run is Main that returns, so that deferred calls run, such as one that flushes traces. The program must then exit,
// and is killed after ten seconds. Run may be called once.
//
// It returns nil when the pool has let the worker go. It fails if no pool has started the program, or if it leaves a job for the pool to settle.
func Run(handlers Handlers) error {
	funcs := map[string]source.Func{}
	for name, handler := range handlers {
		if handler != nil {
			funcs[name] = handler.call
		}
	}
	return child.Run(funcs)
}

func (h Handler) call(ctx context.Context, job *jobs.Job, policy jobs.Policy) error {
	return h(ctx, Job{
		ID: job.ID, Queue: job.Queue, Handler: job.Handler, Payload: jobs.AsDispatched(job.Payload), Attempt: job.Attempt, MaxAttempts: policy.MaxAttempts,
	})
}
