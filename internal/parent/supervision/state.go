package supervision

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
)

// PoolState is a pool at one moment.
type PoolState struct {
	Booting, Idle, Busy, Stopping int
	Min, Max, Target              int
	Reason                        string // for the target
	Unready                       string // why the pool cannot take work; empty if it can
	Headroom                      memory.Headroom
	Running                       map[uint64]time.Duration // by job id
	History                       []SizeSample
}

// SizeSample is a second of a pool's recent past.
type SizeSample struct {
	Size int `json:"size"`
	Busy int `json:"busy"`
}

// Trouble is why workers cannot use a database. The zero value is none.
type Trouble struct {
	Why       string
	Permanent bool // it calls for a person
	// StopsClaims says that no job at all can start, so that more workers would be of no use.
	StopsClaims bool
}
