// Package worker is the child process of queuety-pool, and the way to write handlers in Go.
// Build a program that calls Main, and name it with the pool's --child flag.
package worker

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/signals"
)

// Job is one attempt at a job.
type Job struct {
	ID          uint64
	Queue       string
	Handler     string
	Payload     []byte // the payload column, byte for byte
	Attempt     int    // 1 on the first
	MaxAttempts int
}

// Handler runs a job. Returning nil completes it; an error or a panic fails the attempt.
//
// The context ends when the job must stop: at its timeout, when memory runs out, when its claim is
// lost, or when the pool is told not to wait. A drain does not end it. A handler that does not then
// return promptly is stopped by ending the process.
type Handler func(ctx context.Context, job Job) error

// Handlers maps the handler column to code.
type Handlers map[string]Handler

// Main serves the pool that started this process, one job at a time, and then exits.
func Main(handlers Handlers) {
	if os.Getenv(wire.Marker) == "" {
		fmt.Fprintln(os.Stderr, "this program is a worker of queuety-pool; name it with the pool's --child flag")
		fmt.Fprintln(os.Stderr, wire.OwnAbilities().Line())
		os.Exit(2)
	}
	_ = os.Unsetenv(wire.Marker)
	unix.CloseOnExec(wire.FD) // handlers' processes must not inherit it
	// Go's poller then serves the socket, and an idle child keeps no thread in a system call.
	_ = unix.SetNonblock(wire.FD, true)
	if len(handlers) == 0 && runtime.GOMAXPROCS(0) > proc.PlainChildProcessors {
		runtime.GOMAXPROCS(proc.PlainChildProcessors)
	}
	intents := signals.Watch()
	proc.ReserveThreads()
	if err := serve(newLink(os.NewFile(wire.FD, "pool"), intents), handlers); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
