package service

import (
	"github.com/queuety-pool/queuety-pool/internal/discovery"
	"github.com/queuety-pool/queuety-pool/internal/supervision"
)

// systemLimits is what the operating system bounds a pool by, besides memory.
func systemLimits(*discovery.Target) []supervision.Limit { return nil }
