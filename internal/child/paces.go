package child

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// maxPaces bounds the handlers that are remembered, whatever names are in the queue.
const maxPaces = 1000

// work is the jobs of one handler or hook.
type work struct {
	source  jobs.Source
	handler string
}

func workOf(offer *wire.Offer) work { return work{offer.Source, offer.Handler} }

// paces is how long the jobs of each handler are to be expected to take, by those that this child has seen.
type paces map[work]time.Duration

// note leans to the slow side: a slow job counts at once, and is forgotten only over many quick ones.
func (p paces) note(kind work, took time.Duration) {
	if len(p) >= maxPaces {
		clear(p)
	}
	p[kind] = max(took, p[kind]-p[kind]/4)
}
