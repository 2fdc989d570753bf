package source

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Settings is those that the parent's part of a driver goes by, under the names that package settings has for them.
// That package itself stays out of the worker programs, which link every driver.
type Settings struct {
	// Sources is the wanted ones. Whichever says that they were asked for as "all", so that a site need not have each.
	Sources    jobs.Sources
	Whichever  bool
	Queues     []string
	Weights    map[string]int
	MaxWorkers int
	// Bundle is the most jobs that a child claims at once.
	Bundle int
	// HandlerWait is how long a job is left for another pool, if the children lack its handler.
	HandlerWait time.Duration
	Once        bool
	// ProbeIsGiven says that the operator has set the time between two reads, which then also holds for a quiet site.
	ProbeIsGiven bool

	Policy                     jobs.Policy
	Timeout, TimeHeadroom      time.Duration
	StaleTimeout, Housekeeping time.Duration
	Retain, RetainBuried       time.Duration
	Lease                      time.Duration

	Budgets  jobs.Budgets
	Parallel jobs.Rules[int]
	Timeouts jobs.Rules[time.Duration]

	Admission                 bool
	ProfileWindow, ProfileTTL time.Duration
	MaxMemory, MemoryHeadroom int64
}
