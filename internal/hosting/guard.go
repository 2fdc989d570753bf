package hosting

import (
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

// This file keeps one site's processes from taking the memory or the processes that the others need.

const (
	// mostProcesses is how many a site may have, beside processesPerWorker for each of the host's workers.
	mostProcesses, processesPerWorker = 256, 4
	// Readings come often enough that growth at fastestGrowth bytes a second cannot use up the room between two, and at least each second.
	fastestGrowth   = 1 << 30
	quickestReading = 100 * time.Millisecond
	// roomStep is the least change of its room that a pool is told of.
	roomStep = 4 << 20
	// A pool ends its largest job as its room runs out. With less than leastRoom for shortFor, the host ends the whole site.
	leastRoom = 8 << 20
	shortFor  = 2 * time.Second
	// leastGrowth tells a site that is to blame for the machine's shortage from one that only is its largest.
	leastGrowth = 32 << 20
	// longestOrphans is how long a killed pool's workers count as the site's.
	longestOrphans = time.Hour
)

// guard reads the host's descendants, for as long as it has any but the watcher.
type guard struct {
	host   *host
	system *memory.Reader
	asked  chan struct{}
	// processes is the most that a site may have, and isWanted says that the loop wants another reading.
	processes int
	isWanted  atomic.Bool

	// The loop owns these. sizesWhenShort is what each site had at shortSince.
	shortSince     time.Time
	sizesWhenShort map[*site]int64
}

func newGuard(h *host) *guard {
	return &guard{host: h, system: memory.NewReader("/"), asked: make(chan struct{}, 1), processes: mostProcesses + processesPerWorker*h.Workers}
}

func (g *guard) wake() {
	g.isWanted.Store(true)
	pace.Wake(g.asked)
}

// run ends a site that forks without end by itself, since the loop may get no CPU beside that.
func (g *guard) run() {
	proc.OutrankOthers()
	for range g.asked {
		for g.isWanted.Load() {
			began, families := time.Now(), proc.Families()
			g.endSwarms(families)
			room := g.room(families)
			g.host.post(func(now time.Time) { g.host.takeCensus(now, began, families, room) })
			rest := unix.NsecToTimespec(int64(max(time.Duration(min(room.Bytes, fastestGrowth))*time.Second/fastestGrowth, quickestReading)))
			_ = unix.Nanosleep(&rest, nil) // a timer would need another thread to wake this one
		}
	}
}

// together reports whether two families count as one. Orphans are told apart only by their user.
func together(a, b proc.Family) bool {
	return a.IsOrphan == b.IsOrphan && (a.PID == b.PID || (a.IsOrphan && a.UID == b.UID))
}

func (g *guard) endSwarms(families []proc.Family) {
	var swarms []proc.Family
	ofOrphans := map[int]int{}
	for _, f := range families {
		processes := f.Processes
		if f.IsOrphan {
			ofOrphans[f.UID] += processes
			processes = ofOrphans[f.UID]
		}
		isEnded := slices.ContainsFunc(swarms, func(swarm proc.Family) bool { return together(swarm, f) })
		if processes > g.processes && !isEnded {
			swarms = append(swarms, f)
			g.host.post(func(now time.Time) { g.host.blame(now, f, fmt.Sprintf("it had more than %d processes", g.processes)) })
			proc.KillFamilies(func(other proc.Family) bool { return together(other, f) })
		}
	}
}

func (g *guard) room(families []proc.Family) memory.Headroom {
	room := g.system.Read()
	if g.host.MemoryLimit == 0 {
		return room
	}
	used := proc.Resident(os.Getpid())
	for _, f := range families {
		used += f.Bytes
	}
	return memory.Least(room, memory.UnderCap(g.host.MemoryLimit, used))
}

// siteOf is nil for a watcher's family, and for a mail server's. Of one user's sites, orphans are those of the last to lose its pool.
func (h *host) siteOf(f proc.Family) (found *site) {
	for _, s := range h.sites {
		switch {
		case !f.IsOrphan && s.visitOf(f) != nil:
			return s
		case f.IsOrphan && s.User.UID == f.UID && s.Refusal == "" && (found == nil || s.orphanedAt.After(found.orphanedAt)):
			found = s
		}
	}
	return found
}

func (s *site) visitOf(f proc.Family) *visit {
	for _, v := range s.visits() {
		if v.PID == f.PID {
			return v
		}
	}
	return nil
}

// blame sets aside the site whose family the host is ending.
func (h *host) blame(now time.Time, f proc.Family, why string) {
	why = "its processes have been ended, since " + why
	switch s := h.siteOf(f); {
	case s == nil:
	case f.IsOrphan:
		s.setAside(now, why)
	default:
		s.visitOf(f).killedFor = why
	}
}

func (h *host) takeCensus(now, began time.Time, families []proc.Family, room memory.Headroom) {
	h.room = room
	sizes, orphansOf, ofUser := map[*site]int64{}, map[int]int{}, map[int]*site{}
	largestOf := map[*site]proc.Family{}
	for _, f := range families {
		s := ofUser[f.UID]
		if s == nil || !f.IsOrphan {
			s = h.siteOf(f)
		}
		if s == nil {
			continue
		}
		if f.IsOrphan {
			if ofUser[f.UID] = s; s.mayBeWorker(f) {
				orphansOf[f.UID]++
			}
		}
		if sizes[s] += f.Bytes; f.Bytes >= largestOf[s].Bytes {
			largestOf[s] = f
		}
	}
	var largest *site
	for _, s := range h.sites {
		if s.bytes = sizes[s]; largest == nil || s.bytes > largest.bytes {
			largest = s
		}
		if now.Sub(s.orphanedAt) > longestOrphans {
			s.orphans = 0
		} else if began.After(s.orphanedAt) {
			s.orphans = min(s.orphans, orphansOf[s.User.UID])
		}
	}
	h.endStrays(families, func(uid int) bool { return ofUser[uid] != nil && orphansOf[uid] == 0 })
	isInUse := func(s *site) bool { return len(s.visits()) > 0 || s.bytes > 0 || s.leftAt.After(began) }
	h.guard.isWanted.Store(h.count(isInUse) > 0)
	if largest != nil {
		h.shareRoom(largest)
		h.endIfOutOfMemory(now, largest, largestOf[largest], sizes)
	}
}

// mayBeWorker takes any orphan for one if the site has a worker program of its own, whose name is not known.
func (s *site) mayBeWorker(orphan proc.Family) bool {
	return orphan.Name == "queuety-child" || s.Settings.Given(settings.Child)
}

// endStrays ends what killed pools have left, as they would have, of the users whose last such worker has gone.
func (h *host) endStrays(families []proc.Family, hasNoWorker func(uid int) bool) {
	strays := map[int]bool{}
	for _, f := range families {
		if f.IsOrphan && hasNoWorker(f.UID) {
			strays[f.PID] = true
		}
	}
	if h.hasStrays = len(strays) > 0; h.hasStrays {
		go proc.KillFamilies(func(f proc.Family) bool { return f.IsOrphan && strays[f.PID] })
	}
}

// shareRoom holds no site below the size of the largest, so that only that one's jobs are ended as memory runs out.
func (h *host) shareRoom(largest *site) {
	for _, s := range h.sites {
		room := h.room
		if room.Source == "--memory-limit" {
			room.Source = "the host's --memory-limit"
		}
		room.Bytes = (room.Bytes + largest.bytes - s.bytes) / roomStep * roomStep
		if s.hasPool() {
			s.sendOrder(room)
		}
		for _, v := range s.former {
			order := v.order
			order.Room = room
			v.give(order)
		}
	}
}

func (h *host) endIfOutOfMemory(now time.Time, largest *site, family proc.Family, sizes map[*site]int64) {
	g := h.guard
	if !h.room.Known() || h.room.Bytes >= leastRoom {
		g.shortSince = time.Time{}
		return
	}
	if g.shortSince.IsZero() {
		g.shortSince, g.sizesWhenShort = now, sizes
	}
	isToBlame := h.room.Limit == h.MemoryLimit || largest.bytes-g.sizesWhenShort[largest] > leastGrowth
	if now.Sub(g.shortSince) < shortFor || !isToBlame || largest.bytes == 0 {
		return
	}
	g.shortSince = time.Time{}
	h.blame(now, family, fmt.Sprintf("they used %d MB, with %d MB left under %s", largest.bytes>>20, h.room.Bytes>>20, h.room.Source))
	go proc.KillFamilies(func(other proc.Family) bool { return together(other, family) })
}
