package pool

import (
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// childState is what a child is doing. Whether it is retiring is apart from that: see child.retiring.
type childState string

const (
	booting   childState = "booting"
	idle      childState = "idle"
	claiming  childState = "claiming"  // it has an offer, and has not answered
	running   childState = "running"   // its job's handler has not returned
	settling  childState = "settling"  // the handler has returned, and the result is not written yet
	switching childState = "switching" // it is settling one job and claiming the next, in one commit
	stopping  childState = "stopping"  // it has nothing left to do but exit
)

// childMove is something that changes a child's state. An exit may come in any state.
type childMove string

const (
	becameReady childMove = "ready"
	gotOffer    childMove = "offered"
	claimedJob  childMove = "claimed"
	claimedNone childMove = "not claimed"
	returnedJob childMove = "returned"
	settledJob  childMove = "settled"
	letGo       childMove = "let go"
)

// childTransitions is every move that a child can make. A test checks docs/architecture.md against it.
var childTransitions = []struct {
	from childState
	on   childMove
	to   childState
}{
	{booting, becameReady, idle},
	{booting, letGo, stopping},

	{idle, gotOffer, claiming},
	{idle, letGo, stopping},

	{claiming, claimedJob, running},
	{claiming, claimedNone, idle},

	{running, returnedJob, settling},

	{settling, gotOffer, switching},
	{settling, settledJob, idle},

	{switching, settledJob, claiming},
}

func (s childState) after(move childMove) (next childState, allowed bool) {
	for _, transition := range childTransitions {
		if transition.from == s && transition.on == move {
			return transition.to, true
		}
	}
	return s, false
}

// can reports whether the child's state allows the move.
func (c *child) can(move childMove) bool {
	_, allowed := c.state.after(move)
	return allowed
}

// move is the one place that changes a child's state. A move that the state does not allow changes nothing.
func (c *child) move(move childMove) { c.state, _ = c.state.after(move) }

// exitReason is why a child exits, as the log and the metrics give it. A child that leaves by itself
// gives its own: wire.LostPHP or wire.Signalled.
type exitReason string

const (
	reasonDrained    exitReason = "drained"
	reasonIdle       exitReason = "idle"
	reasonMaxJobs    exitReason = "max_jobs"
	reasonMaxMemory  exitReason = "max_memory"
	reasonReload     exitReason = "reload"
	reasonPressure   exitReason = "memory_pressure"
	reasonShortage   exitReason = "shortage"
	reasonSignalled  exitReason = wire.Signalled
	reasonStuck      exitReason = "handler_stuck"
	reasonUnwritten  exitReason = "result_unwritten"
	reasonFrozen     exitReason = "frozen"
	reasonCrashed    exitReason = "crashed"
	reasonBootFailed exitReason = "boot_failed"
)
