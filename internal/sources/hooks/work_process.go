package hooks

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/wordpress"
)

// This file asks a child's PHP process about hooks, and opens Action Scheduler's queue in it.

// processState is what one process has said of hooks, and has been told.
type processState struct {
	process      *php.Process
	withCallback map[string]bool
	// openedAt is when a run of Action Scheduler's queue began in it.
	openedAt time.Time
	// hasTurn says that no other process can start an event of the main line until this one has exited.
	hasTurn bool
}

func (w *childWork) state() *processState {
	if current := w.site.Current(); w.known.process != current || len(w.known.withCallback) >= source.MaxHandlers {
		w.known = processState{process: current, withCallback: map[string]bool{}}
	}
	return &w.known
}

// describe asks the process whether the hook has a callback. That also checks its connections.
func (w *childWork) describe(hook string) (hasCallback bool) {
	state := w.state()
	if state.process == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), php.AskTimeout(w.child.Lease))
	defer cancel()
	reply, err := wordpress.Ask(ctx, state.process, wordpress.Request{Op: wordpress.OpDescribe, Hook: hook})
	state.withCallback[hook] = err == nil && !reply.Missing
	return state.withCallback[hook]
}

// queueRun is how long a run of the queue lasts in a process that is not replaced.
const queueRun = time.Second

// queueIsOpen reports whether an action may start in the current process without openQueue.
func (w *childWork) queueIsOpen() bool {
	openedAt := w.state().openedAt
	return !openedAt.IsZero() && (w.site.Renews() || time.Since(openedAt) < queueRun)
}

// openQueue tells the site that a run of the queue begins. Its listeners get the time of shutdown hooks.
// No action is claimed meanwhile, so that a broken one fails none.
func (w *childWork) openQueue() (isOpen bool) {
	ctx, cancel := php.WithShutdownTimeout(w.child.Stopping, w.child.Policy.Timeout)
	defer cancel()
	state := w.state()
	if state.process == nil {
		return false
	}
	var err error
	w.child.WhileBeating(func() { _, err = wordpress.Ask(ctx, state.process, wordpress.Request{Op: wordpress.OpOpen}) })
	if err == nil {
		state.openedAt, w.refusal = time.Now(), ""
		return true
	}
	w.site.Spoil("a run of the queue could not begin")
	why := jobs.CleanText(err.Error(), jobs.MaxErrorText)
	if why != w.refusal && w.child.Stopping.Err() == nil {
		w.refusal = why
		w.child.Log.Error("a listener of action_scheduler_before_process_queue fails, so no action can start", "error", why)
	}
	return false
}
