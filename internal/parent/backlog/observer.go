package backlog

import (
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Observer hears what happens in a pool. Its methods must not block.
type Observer interface {
	Finished(jobs.Finished)
	Deferred(jobs.Reason)
	Exited(reason string)
	SpawnRefused(reason string)
	DatabaseError()
}
