package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/handlers/plugin"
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
	begun, err := h.Store.BegunDeadlines(look)
	if err != nil {
		return fmt.Errorf("list the deadlines that were cut short: %w", err)
	}
	batches := slices.DeleteFunc(slices.Clone(chores.Batches), func(id uint64) bool { return !slices.Contains(h.suspects, id) })
	h.suspects = chores.Batches
	deadlines := slices.Compact(slices.Sorted(slices.Values(append(chores.Deadlines, begun...))))
	for _, due := range []struct {
		op  string
		ids []uint64
	}{{plugin.OpSchedule, chores.Schedules}, {plugin.OpDeadline, deadlines}} {
		for _, id := range due.ids {
			if err := h.do(due.op, id); err != nil {
				return err
			}
		}
	}
	return errors.Join(pruneErr, h.finishBatches(ctx, batches))
}

// finishBatches leaves the callbacks to the path of any job's, which outlasts a cut.
func (h *housekeeping) finishBatches(ctx context.Context, batches []uint64) error {
	for _, id := range batches {
		write, cancel := context.WithTimeout(ctx, queryTime)
		claims, err := h.Store.FinishBatch(write, id)
		cancel()
		if err != nil {
			return fmt.Errorf("finish batch %d: %w", id, err)
		}
		(&watch{Upkeep: h.Upkeep}).adoptAll(ctx, claims)
	}
	return nil
}

// do returns an error only if the site or the database is down, so that one bad row stops no other.
func (h *housekeeping) do(op string, id uint64) error {
	end, allowed := h.begin()
	if !allowed {
		return nil
	}
	defer end()
	c := &chore{Upkeep: h.Upkeep, id: id}
	c.runner = h.runners.lend(c.interrupt)
	defer c.runner.giveBack()
	if op == plugin.OpDeadline {
		return c.enforceDeadline()
	}
	_, err := c.call(op)
	if isSiteDown(err) {
		return err
	}
	return nil
}
