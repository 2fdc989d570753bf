package worker_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/queuety-pool/queuety-pool/worker"
	"github.com/queuety-pool/queuety-pool/worker/workertest"
)

// A whole worker program. Build it, and give it to the pool:
//
//	queuety-pool --child=./greeter
//	queuety-pool dispatch greet --payload='{"name":"world"}'
func ExampleMain() {
	type greeting struct{ Name string }
	worker.Main(worker.Handlers{
		"greet": worker.JSON(func(_ context.Context, _ worker.Job, payload greeting) error {
			fmt.Printf("Hello, %s\n", payload.Name) // it goes to the pool's log, with the job's id
			return nil
		}),
	})
}

// A payload that does not decode is buried at once, since it never will.
func ExampleJSON() {
	type order struct{ ID int }
	ship := worker.JSON(func(_ context.Context, _ worker.Job, payload order) error {
		fmt.Println("shipping order", payload.ID)
		return nil
	})

	for _, payload := range []string{`{"id": 7}`, `{"id": "seven"}`} {
		fmt.Println(workertest.Run(context.Background(), ship, worker.Job{Payload: []byte(payload)}).Outcome)
	}
	// Output:
	// shipping order 7
	// completed
	// buried
}

// What a handler returns says what becomes of its job.
func ExampleSnooze() {
	charge := worker.JSON(func(_ context.Context, _ worker.Job, answer int) error {
		switch answer {
		case http.StatusOK:
			return nil
		case http.StatusTooManyRequests:
			return worker.Snooze(time.Minute)
		case http.StatusPaymentRequired:
			return worker.Permanent(errors.New("the card was declined"))
		}
		return fmt.Errorf("the bank answered %d", answer)
	})

	for _, answer := range []string{"200", "429", "402", "503"} {
		result := workertest.Run(context.Background(), charge, worker.Job{Payload: []byte(answer)})
		fmt.Printf("%s: %v\n", result.Outcome, result.Err)
	}
	// Output:
	// completed: <nil>
	// snoozed: snoozed for 1m0s
	// buried: the card was declined
	// retried: the bank answered 503
}

func ExampleProgress() {
	export := worker.JSON(func(ctx context.Context, _ worker.Job, rows []string) error {
		for i, row := range rows {
			if row == "" {
				worker.Logger(ctx).Warn("an empty row is skipped", "row", i+1)
			}
			worker.Progress(ctx, map[string]int{"done": i + 1, "of": len(rows)})
		}
		return nil
	})

	result := workertest.Run(context.Background(), export, worker.Job{Payload: []byte(`["a", ""]`)})
	fmt.Println(result.Progress)
	for _, line := range result.Logs {
		fmt.Println(line.Level, line.Message, line.Fields)
	}
	// Output:
	// [{"done":1,"of":2} {"done":2,"of":2}]
	// WARN an empty row is skipped map[row:2]
}

// A long handler watches its context, whose deadline is the job's timeout, and whose cause says why it has ended.
func ExampleHandler_timeout() {
	var wait worker.Handler = func(ctx context.Context, _ worker.Job) error {
		<-ctx.Done()
		if errors.Is(context.Cause(ctx), worker.ErrStopping) {
			fmt.Println("another worker will go on")
		}
		return context.Cause(ctx)
	}

	for _, cause := range []error{worker.ErrTimeout, worker.ErrStopping} {
		ctx, cancel := context.WithTimeoutCause(context.Background(), time.Millisecond, cause)
		fmt.Println(workertest.Run(ctx, wait, worker.Job{}).Outcome)
		cancel()
	}
	// Output:
	// retried
	// another worker will go on
	// released
}
