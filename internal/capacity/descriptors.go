// Package capacity answers how many children the limits on processes and descriptors leave room for.
package capacity

import (
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// childDescriptors is what the parent holds for a child: a socket, both ends of a pipe, and one
	// with which to find what a dead child has left.
	childDescriptors = 4
	// parentDescriptors is for its connections to the database and to webhooks, its PHP process, the
	// files that it reads, and a spawn in progress.
	parentDescriptors = 32
)

// DescriptorLimit is RLIMIT_NOFILE, which Go's runtime has raised as far as it may.
func DescriptorLimit() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// HTTPConnections is the part of the descriptors that is set aside for clients of --listen.
func HTTPConnections(limit int) int { return min(max(limit/8, 8), 256) }

// Descriptors is the limit on the parent's open files. Each child has a limit of its own.
type Descriptors struct{ room Room }

// NewDescriptors divides the descriptors that were not open when this process started.
func NewDescriptors(limit int, servesHTTP, hasJournals bool) Descriptors {
	perChild := childDescriptors
	if hasJournals {
		perChild++
	}
	free := limit - openAtStart - parentDescriptors
	if servesHTTP {
		free -= HTTPConnections(limit)
	}
	return Descriptors{Room{
		Resource: "descriptors", Children: max(free/perChild, 0),
		Why: fmt.Sprintf("RLIMIT_NOFILE (ulimit -n) allows %d open files, and a worker takes %d", limit, perChild),
	}}
}

// openAtStart is counted before anything can connect to us, and includes what we have inherited.
var openAtStart = countOpen()

func countOpen() int {
	open, _ := os.ReadDir("/proc/self/fd")
	return len(open)
}

// Room is the same at every turn, since every use has its part set aside.
func (d Descriptors) Room([]Child) Room { return d.room }
