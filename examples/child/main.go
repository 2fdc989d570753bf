// Command child is a worker with handlers written in Go. Build it, and name it with --child.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/queuety-pool/queuety-pool/worker"
)

func main() {
	worker.Main(worker.Handlers{
		"nothing": func(context.Context, worker.Job) error { return nil },
		"stretch": worker.JSON(stretch),
	})
}

type stretching struct {
	Text   string
	Rounds int
}

const roundsPerReport = 100_000

// stretch hashes a text again and again. Like any long handler, it says how far it is, and stops when its context ends.
func stretch(ctx context.Context, _ worker.Job, task stretching) error {
	if task.Rounds < 0 {
		return worker.Permanent(errors.New("the number of rounds is negative"))
	}
	sum := sha256.Sum256([]byte(task.Text))
	for round := 1; round <= task.Rounds; round++ {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		sum = sha256.Sum256(sum[:])
		if round%roundsPerReport == 0 {
			worker.Progress(ctx, map[string]int{"round": round, "of": task.Rounds})
		}
	}
	worker.Logger(ctx).Info("stretched", "sum", hex.EncodeToString(sum[:]))
	return nil
}
