package service

import (
	"github.com/queuety-pool/queuety-pool/internal/capacity"
	"github.com/queuety-pool/queuety-pool/internal/discovery"
	"github.com/queuety-pool/queuety-pool/internal/proc"
	"github.com/queuety-pool/queuety-pool/internal/supervision"
)

// systemLimits is what the operating system bounds a pool by, besides memory. The parent takes its own
// threads first, so that the workers are given only what is left.
func systemLimits(target *discovery.Target) []supervision.Limit {
	proc.ReserveThreads()
	return []supervision.Limit{capacity.NewProcesses("/", target.Settings), capacity.NewDescriptors(target.Settings.Listen != "")}
}
