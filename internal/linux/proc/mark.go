package proc

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Mark says whose a process is, where ancestry does not: a fork that another process has made for us is
// not our descendant, and neither are its orphans.
//
// It is kept as the process's limit on file locks. Linux has not enforced that since 2.4.25, and all that
// the process starts inherits it, whatever becomes of its session, its environment or its descriptors.
type Mark uint64

// markLimit is the limit that holds marks. A hard limit on file locks leaves too few values to keep two pools' marks
// apart, so the limit on resident size then serves, which Linux has not enforced since 2.4.30. A pool's processes
// inherit the same hard limits, and so choose alike.
var markLimit = sync.OnceValue(func() int {
	var locks unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_LOCKS, &locks)
	if locks.Max < largestMark {
		return unix.RLIMIT_RSS
	}
	return unix.RLIMIT_LOCKS
})

const largestMark = math.MaxInt64

// ErrCannotMark is the error for a process whose hard limit has no room for a mark.
var ErrCannotMark = errors.New("the pool marks a fork's processes by their limit on file locks or on resident size, and finds a hard limit there; lift ulimit -Hx or -Hm")

// NewMark returns a mark that no other process has.
func NewMark() Mark { return Mark(rand.Uint64()>>1 | 1) }

// MarkAdoptedWith gives one mark to all that we adopt from now on, so that our own parent can find them too.
func MarkAdoptedWith(mark Mark) {
	reaper.mu.Lock()
	defer reaper.mu.Unlock()
	reaper.ownMark = mark
}

// AnswersFor has the processes with that mark count as descendants of this one, for as long as it lives.
func (p *Process) AnswersFor(mark Mark) {
	reaper.mu.Lock()
	defer reaper.mu.Unlock()
	p.mark = mark
}

// wearMark has what we start inherit the mark, before it can start anything itself. Under a hard limit it gets none.
func wearMark(mark Mark) (takeOff func()) {
	before := markOf(os.Getpid())
	_ = setMark(os.Getpid(), mark)
	return func() { _ = setMark(os.Getpid(), before) }
}

func setMark(pid int, mark Mark) error {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, markLimit(), nil, &limit); err != nil {
		return err
	}
	if limit.Max < largestMark {
		return ErrCannotMark
	}
	limit.Cur = uint64(mark)
	return unix.Prlimit(pid, markLimit(), &limit, nil)
}

// markOf is zero for a process that is gone, or another user's.
func markOf(pid int) Mark {
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, markLimit(), nil, &limit)
	return Mark(limit.Cur)
}

// Reparent changes a map from each process to its parent, so that a marked process lies below the one that answers for it.
func Reparent(parentOf map[int]int) {
	answersFor, adopted := knownMarks()
	if len(answersFor) == 0 {
		return
	}
	marks := make(map[int]Mark, len(parentOf))
	for pid := range parentOf {
		marks[pid] = markOf(pid)
	}
	for pid, parent := range parentOf {
		root, isKnown := answersFor[marks[pid]]
		parentIsUnmarked := marks[parent] != marks[pid]
		switch {
		case adopted[pid]:
			parentOf[pid] = os.Getpid()
		case isKnown && parentIsUnmarked && pid != root:
			parentOf[pid] = root
		}
	}
}

// knownMarks returns the process that answers for each mark, and those that we have adopted.
func knownMarks() (answersFor map[Mark]int, adopted map[int]bool) {
	reaper.mu.Lock()
	defer reaper.mu.Unlock()
	answersFor, adopted = map[Mark]int{}, map[int]bool{}
	for pid, p := range reaper.running {
		answersFor[p.mark] = pid
	}
	for pid, p := range reaper.adopted {
		answersFor[p.mark], adopted[pid] = pid, true
	}
	answersFor[reaper.ownMark] = os.Getpid()
	delete(answersFor, 0)
	return answersFor, adopted
}
