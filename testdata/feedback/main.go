// Command feedback is a worker whose handlers say all that one can. They leave what they see in files, for the tests.
package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/queuety-pool/queuety-pool/worker"
)

func main() {
	worker.Main(worker.Handlers{
		"permanent": func(context.Context, worker.Job) error {
			return fmt.Errorf("charge: %w", worker.Permanent(errors.New("the card was declined")))
		},
		"snooze":   worker.JSON(snooze),
		"progress": progress,
		"log":      logOddValues,
		"chatter":  chatter,
		"wait":     worker.JSON(wait),
		"echo":     func(_ context.Context, job worker.Job) error { return note("payload", job, string(job.Payload)) },
	})
}

func path(name string) string { return filepath.Join(os.Getenv("LEDGER_DIR"), name) }

func note(what string, job worker.Job, text string) error {
	return os.WriteFile(path(fmt.Sprint(what, job.ID)), []byte(text), 0o644)
}

func isOpen(gate string) bool {
	_, err := os.Stat(path(gate))
	return err == nil
}

// snooze does so until the gate "awake" is open.
func snooze(_ context.Context, _ worker.Job, payload struct{ Seconds float64 }) error {
	if isOpen("awake") {
		return nil
	}
	return fmt.Errorf("not yet: %w", worker.Snooze(time.Duration(payload.Seconds*float64(time.Second))))
}

// progress reports as fast as it can until the gate "go" is open.
func progress(ctx context.Context, _ worker.Job) error {
	for reports := 1; !isOpen("go") && ctx.Err() == nil; reports++ {
		worker.Progress(ctx, map[string]any{"reports": reports, "stage": "<b>running"})
	}
	worker.Progress(ctx, map[string]string{"stage": "done"})
	worker.Progress(ctx, strings.Repeat("x", 2000))
	return nil
}

func logOddValues(ctx context.Context, _ worker.Job) error {
	log := worker.Logger(ctx)
	log.Debug("a detail")
	log.With("order", uint64(math.MaxUint64)).WithGroup("bank").Warn("slow", "share", 0.25, "after", time.Second, "error", errors.New("no route"))
	log.Error("odd\n\x1b[2J", "job", "mine", "nan", math.NaN(), "channel", make(chan int), "huge", strings.Repeat("\x00", 2<<20))
	return nil
}

func chatter(ctx context.Context, _ worker.Job) error {
	for i := range 200_000 {
		worker.Logger(ctx).Info("chatter", "line", i)
	}
	return nil
}

var causes = map[string]error{
	"timeout": worker.ErrTimeout, "memory": worker.ErrOutOfMemory, "cancelled": worker.ErrCancelled,
	"stopping": worker.ErrStopping, "lapsed": worker.ErrLeaseLapsed, "lost": worker.ErrClaimLost,
}

// wait notes the seconds until its deadline, and then the causes that its context has ended with. Its snooze must not count.
func wait(ctx context.Context, job worker.Job, payload struct{ HoldMB int }) error {
	left := "none"
	if deadline, has := ctx.Deadline(); has {
		left = fmt.Sprint(time.Until(deadline).Seconds())
	}
	_ = note("deadline", job, left)
	held, _ := syscall.Mmap(-1, 0, payload.HoldMB<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	for page := 0; page < len(held) && ctx.Err() == nil; page += 4096 {
		held[page] = 1
	}
	<-ctx.Done()
	var matched []string
	for name, cause := range causes {
		if errors.Is(context.Cause(ctx), cause) {
			matched = append(matched, name)
		}
	}
	_ = note("cause", job, fmt.Sprint(matched, " ", ctx.Err()))
	return worker.Snooze(0)
}
