package parent

import (
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/parent/capacity"
	"github.com/queuety-pool/queuety-pool/internal/parent/supervision"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

// systemLimits is what the operating system bounds a pool by, besides memory. The parent takes its own
// threads first, so that the workers are given only what is left.
func systemLimits(target *discovery.Target) []supervision.Limit {
	proc.ReserveThreads()
	return []supervision.Limit{capacity.NewProcesses("/", target.Settings), capacity.NewDescriptors(target.Settings.Listen != "")}
}
