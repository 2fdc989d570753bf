// Package scaler decides how many children a pool should have, and says why. It is arithmetic:
// time, demand and memory come in as arguments.
package scaler

import "time"

// Policy is a pool's range. Min and Max are equal for a fixed pool.
type Policy struct {
	Min, Max  int
	IdleGrace time.Duration
}

// Demand is the work that there is.
type Demand struct {
	Running   int
	Startable int  // jobs that could start now
	Known     bool // false while the backlog cannot be read
}

// Decision is a size and the reason for it.
type Decision struct {
	Size   int
	Reason string
}

// History is when each size was last called for. The zero value is a pool that has just started.
type History struct{ needed []time.Time }

// Decide grows at once to the demand, and shrinks to the highest demand within the idle grace.
func (p Policy) Decide(now time.Time, demand Demand, past *History) Decision {
	if p.Min == p.Max {
		return Decision{p.Min, "fixed size"}
	}
	wanted := demand.Running + demand.Startable
	if !demand.Known {
		wanted = max(len(past.needed), demand.Running) // missing data is not an empty queue
	}
	needed := min(wanted, p.Max)
	past.needed = past.needed[:min(len(past.needed), p.Max)] // the maximum may have been lowered
	for len(past.needed) < needed {
		past.needed = append(past.needed, now)
	}
	for i := range needed {
		past.needed[i] = now
	}
	for n := len(past.needed); n > needed && now.Sub(past.needed[n-1]) >= p.IdleGrace; n-- {
		past.needed = past.needed[:n-1]
	}
	size := max(len(past.needed), p.Min)
	switch {
	case !demand.Known:
		return Decision{size, "backlog unknown"}
	case wanted >= p.Max:
		return Decision{size, "at maximum"}
	case size > max(needed, p.Min):
		return Decision{size, "idle grace"}
	case wanted < p.Min || size == 0:
		return Decision{size, "at minimum"}
	}
	return Decision{size, "demand"}
}

// Memory is what a spawn is judged by, in bytes.
type Memory struct {
	Headroom int64
	Reserve  int64   // the system headroom, which must stay free
	Share    int64   // what one worker may grow to
	Children []int64 // what each child uses now; zero for one that the headroom does not reflect yet
	Fresh    int64   // what a child uses once it has started
}

// Shortfall is how many bytes are missing for one more child; zero allows it.
func (p Policy) Shortfall(m Memory) int64 {
	if len(m.Children) == 0 {
		return 0 // the first child always starts
	}
	needed := m.Reserve
	pastMinimum := len(m.Children) >= p.Min
	if pastMinimum {
		needed += m.Share
	} else {
		needed += m.Fresh
	}
	for _, used := range m.Children {
		if pastMinimum {
			needed += max(m.Share-used, 0)
		} else if used == 0 {
			needed += m.Fresh
		}
	}
	return max(needed-m.Headroom, 0)
}
