// Package signals turns the signals that a supervisor receives into intents.
package signals

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
)

// Intent is what a signal asks for.
type Intent int

// The intents.
const (
	Drain  Intent = iota + 1 // TERM, QUIT or the first INT: finish running jobs and stop
	Abort                    // a second INT: end running jobs now
	Reload                   // HUP: replace the children
)

// Watch catches the signals for the rest of the process's life. It also takes on the duty of
// PID 1, whether or not it is that: it reaps every child and orphan, so os/exec's Wait cannot be used.
func Watch() <-chan Intent {
	proc.Reap()
	// Caught and not ignored, since an ignored signal would stay so in every process that we start.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	received := make(chan os.Signal, 16)
	signal.Notify(received, unix.SIGTERM, unix.SIGQUIT, unix.SIGINT, unix.SIGHUP)
	intents := make(chan Intent, 16)
	go func() {
		interrupted := false
		for sig := range received {
			switch {
			case sig == unix.SIGHUP:
				intents <- Reload
			case sig == unix.SIGINT && interrupted:
				intents <- Abort
			default:
				interrupted = interrupted || sig == unix.SIGINT
				intents <- Drain
			}
		}
	}()
	return intents
}
