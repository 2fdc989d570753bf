package model

import "time"

// Observer hears what happens in a pool. Its methods must not block.
type Observer interface {
	Finished(Finished)
	Deferred(Reason)
	Exited(reason string)
	SpawnRefused(reason string)
	DatabaseError()
}

// Headroom is how much more memory the pool may use. Unknown is never zero: Source is then empty.
type Headroom struct {
	Bytes, Limit int64
	Source       string
}

// PoolState is a pool at one moment.
type PoolState struct {
	Booting, Idle, Busy, Stopping int
	Min, Max, Target              int
	Reason                        string // for the target
	Unready                       string // why the pool cannot take work; empty if it can
	Headroom                      Headroom
	Running                       map[uint64]time.Duration // by job id
	History                       []SizeSample
}

// SizeSample is a second of a pool's recent past.
type SizeSample struct {
	Size int `json:"size"`
	Busy int `json:"busy"`
}

// Death is a child that has exited while it may have held a claim.
type Death struct {
	Owner uint64
	// Started is the job whose handler it had started, if any. Any other claim of its is refunded.
	Started uint64
	// Ending is what to record for that job.
	Ending Ending
}

// Trouble is why workers cannot use a database. The zero value is none.
type Trouble struct {
	Why       string
	Permanent bool // it calls for a person
	// StopsClaims says that no job at all can start, so that more workers would be of no use.
	StopsClaims bool
}
