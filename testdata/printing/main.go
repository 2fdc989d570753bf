// Command printing is a worker whose handlers print the id of their job, and that has a deferred call.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/queuety-pool/queuety-pool/worker"
)

func main() {
	defer flush()
	_ = worker.Run(worker.Handlers{
		"print": func(_ context.Context, job worker.Job) error {
			fmt.Println("this is job", job.ID)
			return nil
		},
		"exit": func(_ context.Context, job worker.Job) error {
			fmt.Println("this is job", job.ID)
			os.Exit(3)
			return nil
		},
	})
}

// flush takes its time, and waits for a process of its own.
func flush() {
	fmt.Println("flushed with the error", exec.Command("sleep", "0.7").Run())
}
