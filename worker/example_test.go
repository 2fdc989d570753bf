package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/worker"
)

// A whole worker program. Build it, and give it to the pool:
//
//	queuety-pool --child=./greeter
//	queuety-pool dispatch greet --payload='{"name":"world"}'
func ExampleMain() {
	worker.Main(worker.Handlers{
		"greet": func(_ context.Context, job worker.Job) error {
			var payload struct{ Name string }
			if err := json.Unmarshal(job.Payload, &payload); err != nil {
				return err // the attempt fails, with this as its message
			}
			fmt.Printf("Hello, %s\n", payload.Name) // it goes to the pool's log, with the job's id
			return nil
		},
	})
}

// A handler is a plain function, so a test needs no pool and no database.
func ExampleHandler() {
	var export worker.Handler = func(_ context.Context, job worker.Job) error {
		if job.Attempt == job.MaxAttempts {
			return errors.New("the archive is full; giving up")
		}
		return errors.New("the archive is full")
	}

	fmt.Println(export(context.Background(), worker.Job{Attempt: 1, MaxAttempts: 3}))
	fmt.Println(export(context.Background(), worker.Job{Attempt: 3, MaxAttempts: 3}))
	// Output:
	// the archive is full
	// the archive is full; giving up
}

// A long handler watches its context, which the pool ends at the job's timeout.
func ExampleHandler_timeout() {
	var wait worker.Handler = func(ctx context.Context, _ worker.Job) error {
		select {
		case <-time.After(time.Hour):
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}

	ctx, cancel := context.WithTimeoutCause(context.Background(), time.Millisecond, errors.New("the job ran past its timeout"))
	defer cancel()
	fmt.Println(wait(ctx, worker.Job{}))
	// Output: the job ran past its timeout
}
