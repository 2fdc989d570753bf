package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/model"
	"github.com/queuety-pool/queuety-pool/internal/php"
)

const (
	// fleetMemory is how long the row of a silent machine is kept.
	fleetMemory = 7 * 24 * time.Hour
	queryTime   = 30 * time.Second
)

type housekeeping struct {
	*Upkeep
	prunedAt time.Time
	// suspects are the batches that the last pass found uncounted. A worker may have been just
	// about to count them, so a batch is mended only when two passes agree.
	suspects []uint64
}

func (h *housekeeping) pass(ctx context.Context) error {
	look, cancel := context.WithTimeout(ctx, queryTime)
	defer cancel()
	var pruneErr error
	if time.Since(h.prunedAt) > time.Minute {
		_, pruneErr = h.Store.PruneFleet(look, fleetMemory)
		pruneErr, h.prunedAt = errors.Join(pruneErr, h.Store.PruneLimits(look)), time.Now()
	}
	if h.Site == nil {
		return pruneErr
	}
	chores, err := h.Store.Chores(look)
	if err != nil {
		return fmt.Errorf("list what is due: %w", err)
	}
	batches := slices.DeleteFunc(slices.Clone(chores.Batches), func(id uint64) bool { return !slices.Contains(h.suspects, id) })
	h.suspects = chores.Batches
	for _, due := range []struct {
		op  string
		ids []uint64
	}{{php.OpSchedule, chores.Schedules}, {php.OpDeadline, chores.Deadlines}, {php.OpBatch, batches}} {
		for _, id := range due.ids {
			if ctx.Err() != nil {
				return nil
			}
			if err := h.do(ctx, due.op, id); err != nil {
				return err
			}
		}
	}
	return pruneErr
}

// do returns an error only if the site is down, so that one bad row stops no other.
func (h *housekeeping) do(ctx context.Context, op string, id uint64) error {
	defer h.borrowSite()()
	err := h.call(ctx, op, id)
	if _, down := errors.AsType[*php.BootError](err); down || err == nil {
		return err
	}
	h.Log(model.Error, "housekeeping failed on a row", "chore", op, "id", id, "error", err.Error())
	if op != php.OpDeadline {
		return nil
	}
	// A deadline handler that kills PHP must not keep its workflow running for good.
	if _, died := errors.AsType[*model.Failure](err); died && h.call(ctx, php.OpOverdue, id) != nil && ctx.Err() == nil {
		write, cancel := context.WithTimeout(ctx, queryTime)
		defer cancel()
		return h.Store.FailWorkflow(write, id, "Deadline exceeded")
	}
	return nil
}

func (h *housekeeping) call(ctx context.Context, op string, id uint64) error {
	runner, err := h.keeper.Runner(ctx)
	if err != nil {
		return err
	}
	// A drain lets the site's code finish, as it does a job.
	ctx = context.WithoutCancel(ctx)
	if timeout := h.Settings.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, &model.Failure{Message: "it ran past " + timeout.String(), Class: model.ClassTimeout})
		defer cancel()
	}
	reply, err := runner.Call(ctx, php.Request{Op: op, ID: id}, nil)
	if err == nil && reply.Error != "" {
		return errors.New(reply.Error)
	}
	return err
}
