// Command scripted runs the tests' scripts, as a worker with Go handlers or as an executable handler.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/queuety-pool/queuety-pool/test/testbed/script"
	"github.com/queuety-pool/queuety-pool/worker"
)

func main() {
	if id, err := strconv.ParseUint(os.Getenv("QUEUETY_JOB_ID"), 10, 64); err == nil {
		attempt, _ := strconv.Atoi(os.Getenv("QUEUETY_JOB_ATTEMPT"))
		payload, _ := io.ReadAll(os.Stdin)
		if err := script.Run(context.Background(), id, attempt, payload); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	if _, err := os.Stat(os.Getenv(script.DirVariable) + "/broken-child"); err == nil {
		fmt.Fprintln(os.Stderr, "this build is broken")
		os.Exit(1)
	}
	run := func(ctx context.Context, job worker.Job) error {
		return script.Run(ctx, job.ID, job.Attempt, job.Payload)
	}
	failWithSite := func(ctx context.Context, _ worker.Job) error {
		site, inNetwork := worker.SiteOf(ctx)
		return fmt.Errorf("%d %s %t", site.ID, site.URL, inNetwork)
	}
	worker.Main(worker.Handlers{
		"go": run, "other": run, "tiny": run, "fail_with_site": failWithSite, "noop": func(context.Context, worker.Job) error { return nil },
	})
}
