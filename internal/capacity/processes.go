package capacity

import (
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/cgroup"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
)

// Go's runtime dies when it cannot make a thread, so each of these errs on the high side.
const (
	// childThreads is what a child has beyond one thread for each processor that it uses.
	childThreads = 8
	// jobProcesses is allowed for a job, or a PHP process, until one has been seen to use more.
	jobProcesses = 6
	// parentMargin is for the parent's further threads and its own PHP process.
	parentMargin = 6
	// growthMargin is allowed beyond the largest child that has been seen.
	growthMargin = 2
)

const (
	busyReadings, idleReadings = 100 * time.Millisecond, 5 * time.Second
	// pace keeps the readings to a fiftieth of the time, however many processes the machine has.
	pace = 50
	// peakMemory is how long one job's many processes keep the pool small.
	peakMemory = time.Minute
	// plenty is how many times over the largest pool must fit for a census to be spared.
	plenty = 4
)

// processors is what a child's runtime will choose. It is read before the parent lowers its own.
var processors = runtime.GOMAXPROCS(0)

// Processes is the limits on processes and threads: the user's, and each visible cgroup's.
type Processes struct {
	root        string
	pids        cgroup.Hierarchy
	uid         int
	exempt      bool // from the user's limit
	maxChildren atomic.Int64
	leastShare  int

	peak   int // the threads of the largest child, with those of its job
	peakAt time.Time
	room   Room
	readAt time.Time
	cost   time.Duration
}

// Children is what is known of the children before any has started.
type Children struct {
	Most int
	// HaveGoHandlers says that they may, and so use every processor.
	HaveGoHandlers bool
}

// NewProcesses finds the limits. root is "/", or a directory laid out like it.
func NewProcesses(root string, children Children) *Processes {
	childProcessors := processors
	if !children.HaveGoHandlers {
		childProcessors = min(processors, proc.PlainChildProcessors)
	}
	uid := numberAfter(readText(root, "proc/self/status"), "\nUid:")
	p := &Processes{
		root: root, pids: cgroup.Find(root, "pids"), uid: uid, exempt: isMachinesRoot(root, uid),
		leastShare: childProcessors + childThreads + jobProcesses,
	}
	p.SetMost(children.Most)
	return p
}

// SetMost follows a pool that has been resized. Any goroutine may call it.
func (p *Processes) SetMost(children int) { p.maxChildren.Store(int64(children)) }

// Room answers from the last reading. A spawn does not outdate that, since it set a share aside for
// each child that fits.
func (p *Processes) Room(children []Child) Room {
	period := idleReadings
	if slices.ContainsFunc(children, func(w Child) bool { return w.Busy || !w.Ready }) {
		period = busyReadings
	}
	now := time.Now()
	if now.Sub(p.readAt) < max(period, min(pace*p.cost, idleReadings)) {
		return p.room
	}
	p.room = Room{}
	if quotas := p.quotas(); slices.ContainsFunc(quotas, p.mayBind) {
		p.room = p.measure(now, quotas, children)
	}
	p.readAt, p.cost = now, time.Since(now)
	return p.room
}

// Survey is the room that a pool would have if it were this process, however much that is.
func (p *Processes) Survey() Room { return p.measure(time.Now(), p.quotas(), nil) }

// SurveyUnit is the room under a systemd unit's TasksMax and LimitNPROC, of which zero is none.
func (p *Processes) SurveyUnit(tasks, ofUser int) Room {
	quotas := []quota{{source: "the unit's TasksMax", limit: tasks, used: childThreads}}
	if !p.exempt {
		quotas = append(quotas, quota{source: "the unit's LimitNPROC", limit: ofUser, ofUser: true})
	}
	return p.measure(time.Now(), slices.DeleteFunc(quotas, func(q quota) bool { return q.limit == 0 }), nil)
}

func (p *Processes) mayBind(q quota) bool {
	unknown := q.used == 0 // a sandbox may not count the machine's threads
	return unknown || q.limit-q.used < plenty*int(p.maxChildren.Load()+1)*p.share()
}

// share is what is set aside for each child, be it booting, idle or busy.
func (p *Processes) share() int { return max(p.leastShare, p.peak+growthMargin) }

func (p *Processes) measure(now time.Time, quotas []quota, children []Child) Room {
	all := takeCensus(p.root)
	var ofChildren, largest int
	for _, child := range children {
		threads := all.tree(child.PID)
		ofChildren, largest = ofChildren+threads, max(largest, threads)
	}
	if largest >= p.peak || now.Sub(p.peakAt) > peakMemory {
		p.peak, p.peakAt = largest, now
	}
	var tightest Room
	for _, q := range quotas {
		if q.ofUser {
			q.used = all.byUser[p.uid]
		}
		others := max(q.used-ofChildren, 0)
		fit := max((q.limit-others-parentMargin)/p.share(), 0)
		if tightest.Resource == "" || fit < tightest.Children {
			tightest = Room{Resource: "processes", Children: fit, Why: fmt.Sprintf(
				"%s allows %d processes and threads; %d are in use outside the workers, and a worker with its job takes %d", q.source, q.limit, others, p.share())}
		}
	}
	return tightest
}
