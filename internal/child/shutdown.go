package child

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/php"
)

const (
	// leastShutdownRoom is what the hooks may grow by however short memory is, since that is often why a child leaves.
	leastShutdownRoom = 16 << 20
	// unguardedExit is how long an exit goes without the guard on memory. Most take less, and the guard reads every process's size.
	unguardedExit = 40 * time.Millisecond
)

// shutDown ends the child's resident handlers and its PHP processes for good.
func (c *child) shutDown() {
	for _, residents := range c.residents {
		residents.Stop()
	}
	proc.KillStrays(0, false) // if the parent has died, nobody else would end what jobs have left running
	if c.hasSite() {
		c.endPHP()
		c.PHP.DiscardNext()
	}
}

// endPHP waits for the site's shutdown hooks. Plugins leave work to them that belongs to jobs already
// completed, as WooCommerce does its webhooks, so they get the time and memory of a job.
func (c *child) endPHP() {
	timed, cancel := php.WithShutdownTimeout(context.Background(), c.Policy.Timeout)
	defer cancel()
	ctx, end := context.WithCancelCause(timed)
	defer end(nil)
	if ceiling := c.ceiling; ceiling > 0 {
		guard := time.AfterFunc(unguardedExit, func() {
			guardMemory(ctx, end, max(ceiling, proc.Total(proc.Trees())+leastShutdownRoom), "ended to keep memory from running out")
		})
		defer guard.Stop()
	}
	cutOff := c.PHP.EndCurrent(ctx)
	if cutOff {
		_, _ = c.phpWork.php.KillHoldersOf(c.phpLock) // a hook's statement would run on beside the next job
	}
}
