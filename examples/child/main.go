// Command child is a worker with handlers written in Go. Build it, and name it with --child.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/queuety-pool/queuety-pool/worker"
)

func main() {
	worker.Main(worker.Handlers{
		"nothing": func(context.Context, worker.Job) error { return nil },
		"stretch": stretch,
	})
}

// stretch hashes a text again and again. Like any long handler, it stops when its context ends.
func stretch(ctx context.Context, job worker.Job) error {
	var payload struct {
		Text   string
		Rounds int
	}
	if err := json.Unmarshal(job.Payload, &payload); err != nil {
		return fmt.Errorf("read the payload: %w", err)
	}
	sum := sha256.Sum256([]byte(payload.Text))
	for range payload.Rounds {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		sum = sha256.Sum256(sum[:])
	}
	fmt.Printf("%x\n", sum)
	return nil
}
