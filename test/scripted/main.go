// Command scripted runs the tests' scripts, as a worker with Go handlers, as an executable handler or as a resident one.
package main

import (
	"context"
	"encoding/json"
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
	if fd, err := strconv.Atoi(os.Getenv("QUEUETY_FD")); err == nil {
		stayRunning(os.NewFile(uintptr(fd), "pool"))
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

func stayRunning(pool io.Writer) {
	for lines := json.NewDecoder(os.Stdin); ; {
		var job struct {
			ID      uint64
			Attempt int
			Payload json.RawMessage
		}
		if lines.Decode(&job) != nil {
			return
		}
		answer := map[string]any{"done": true}
		if err := script.Run(context.Background(), job.ID, job.Attempt, job.Payload); err != nil {
			answer = map[string]any{"error": err.Error()}
		}
		_ = json.NewEncoder(pool).Encode(answer)
	}
}
