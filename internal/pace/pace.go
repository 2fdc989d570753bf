// Package pace tells what repeated work costs, for a rest that is a multiple of that.
//
// A clock cannot tell costly work from a slow spell of the machine or the database, and a rest that multiplies a
// slow spell goes on long after it. So a cost is believed only as it lasts: it falls at once, and at most doubles each time.
package pace

import "time"

// least is where the doubling starts from.
const least = time.Millisecond

// Cost is that of one kind of work.
type Cost struct {
	// First is the most that is believed of the first time.
	First time.Duration

	// The last time took that long, of which no more than ceiling is believed.
	took, ceiling time.Duration
}

// Note takes how long the work has taken this time.
func (c *Cost) Note(took time.Duration) {
	if c.ceiling == 0 {
		c.ceiling = max(c.First, least)
	} else {
		c.ceiling = max(2*c.Believed(), least)
	}
	c.took = max(took, 0)
}

// Add takes a further part of the same time.
func (c *Cost) Add(took time.Duration) { c.took += max(took, 0) }

// Believed is zero before the first time.
func (c *Cost) Believed() time.Duration { return min(c.took, c.ceiling) }
