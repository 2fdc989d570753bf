// Command printing is a worker whose handlers print the id of their job.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/queuety-pool/queuety-pool/worker"
)

func main() {
	worker.Main(worker.Handlers{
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
