package pace

import "time"

// UntilBeat is the time until the clock next shows a multiple of the period. Loops that wait for that wake together, which costs an idle
// pool far less than if each woke by itself.
func UntilBeat(period time.Duration) time.Duration {
	return period - time.Duration(time.Now().UnixNano())%period
}
