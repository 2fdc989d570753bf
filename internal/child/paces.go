package child

import "time"

// maxPaces bounds the handlers that are remembered, whatever names are in the queue.
const maxPaces = 1000

// paces is how long the jobs of each handler are to be expected to take, by those that this child has seen.
type paces map[string]time.Duration

// note leans to the slow side: a slow job counts at once, and is forgotten only over many quick ones.
func (p paces) note(handler string, took time.Duration) {
	if len(p) >= maxPaces {
		clear(p)
	}
	p[handler] = max(took, p[handler]-p[handler]/4)
}
