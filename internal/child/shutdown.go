package child

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// leastShutdownRoom is what the hooks may grow by however short memory is, since that is often why a child leaves.
const leastShutdownRoom = 16 << 20

// shutDownSite waits for the site's shutdown hooks. Plugins leave work to them that belongs to jobs
// long completed, as WooCommerce does a product's prices, so they get the time and memory of a job.
func (c *child) shutDownSite() {
	if !c.hasSite() {
		return
	}
	timed, cancel := php.WithShutdownTimeout(context.Background(), c.config.Policy.Timeout)
	defer cancel()
	ctx, end := context.WithCancelCause(timed)
	defer end(nil)
	if c.ceiling > 0 {
		ceiling := max(c.ceiling, proc.Total(proc.Trees())+leastShutdownRoom)
		go guardMemory(ctx, end, ceiling, "ended to keep memory from running out")
	}
	go c.showLeaving(ctx)
	c.runners.PHP.Shutdown(ctx)
}

// showLeaving keeps the parent from taking a child that is slow to exit for a frozen one, or, if it
// was signalled by someone else, for one that still serves.
func (c *child) showLeaving(until context.Context) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-until.Done():
			return
		case <-tick.C:
			c.parent.send(wire.Up{Leaving: wire.Signalled})
			c.parent.beat(0)
		}
	}
}
