package webhook

import (
	"sync"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// mostArrears is how many deliveries may wait before the jobs that cause them do. A stop must send them, and a kill loses them.
const mostArrears = 128

// origin is the jobs that wait together.
type origin struct {
	site   uint64
	source jobs.Source
}

// arrears counts the deliveries that wait for a listener which takes them. One that cannot be reached must stall no job.
type arrears struct {
	mu      sync.Mutex
	waiting map[origin]int
}

// add takes -1 too, and returns the new count.
func (a *arrears) add(of origin, change int) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	count := a.waiting[of] + change
	a.waiting[of] = count
	if count == 0 {
		delete(a.waiting, of)
	}
	return count
}

// IsBehind reports whether a source of a site must start no job until its listeners have caught up.
func (s *Sender) IsBehind(site uint64, source jobs.Source) bool {
	s.arrears.mu.Lock()
	defer s.arrears.mu.Unlock()
	return s.arrears.waiting[origin{site, source}] >= mostArrears
}
