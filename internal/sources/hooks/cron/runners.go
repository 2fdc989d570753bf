package cron

import (
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// The hooks of Runners.
const (
	ActionsRunner  = "action_scheduler_run_queue"
	QueuetysRunner = "queuety_cron_process"
)

// Runners picks out the events of every minute by which a site takes the jobs of another source.
type Runners struct{ OfActions, OfQueuety bool }

// EveryRunner has them all.
var EveryRunner = Runners{OfActions: true, OfQueuety: true}

// Has reports whether the hook is that of one of them.
func (r Runners) Has(hook string) bool {
	return (r.OfActions && hook == ActionsRunner) || (r.OfQueuety && hook == QueuetysRunner)
}

// RunnersOf is those of a network's site that the pool does the work of, and that so need no boot.
func RunnersOf(network *roster.Roster, site roster.Site) Runners {
	return Runners{OfActions: site.Sources.Has(names.Actions), OfQueuety: network.Sources.Has(names.Queuety) && network.HasDefaultQueue}
}
