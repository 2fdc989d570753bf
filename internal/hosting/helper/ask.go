package helper

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
)

// Ask starts a helper that says one thing, and returns that once it has gone. ctx ends it, with all that it has started.
func Ask(ctx context.Context, start link.Start, log *slog.Logger) (answer link.Up, err error) {
	ended := make(chan Ending, 1)
	h, err := Start(Config{Start: start, Log: log, Hear: func(message link.Up) { answer = message }, Ended: func(e Ending) { ended <- e }})
	if err != nil {
		return link.Up{}, err
	}
	stop := context.AfterFunc(ctx, h.KillAll)
	defer stop()
	switch ending := <-ended; {
	case answer.Failure != nil:
		return link.Up{}, errors.New(answer.Failure.Why)
	case !ending.IsClean:
		return link.Up{}, cmp.Or(context.Cause(ctx), errors.New("its helper has ended: "+ending.How))
	}
	return answer, nil
}

// KillAll ends the helper and its descendants.
func (h *Helper) KillAll() {
	proc.KillFamilies(func(f proc.Family) bool { return f.PID == h.PID && !f.IsOrphan })
}
