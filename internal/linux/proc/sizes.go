package proc

import "os"

// Resident is the resident size of one process, in bytes.
func Resident(pid int) int64 {
	e, _ := readEntry(pid)
	return e.resident
}

// Size is the process's resident size. For one that is adopted, it leaves out what that shares with its real parent.
func (p *Process) Size() int64 {
	if p.pidfd != nil {
		return Resident(p.PID) - sharedBy(p.PID)
	}
	return Resident(p.PID)
}

// Descendants reads the whole process table.
func (p *Process) Descendants() (pids []int) {
	readTable().walk(entry{pid: p.PID}, func(e entry) { pids = append(pids, e.pid) })
	return pids[1:]
}

// sharedBy is the part of a resident size that is files or shared memory.
func sharedBy(pid int) int64 {
	const sharedPages = 2
	return readNumber(pid, "statm", sharedPages) * int64(os.Getpagesize())
}

// SetSharedWithForks says how much shared memory the process's forks have filled. It is counted once, as this process's.
func (p *Process) SetSharedWithForks(bytes int64) {
	reaper.mu.Lock()
	defer reaper.mu.Unlock()
	p.sharedWithForks = bytes
}

func sharedWithForksOf(pid int) int64 {
	reaper.mu.Lock()
	defer reaper.mu.Unlock()
	if p := reaper.running[pid]; p != nil {
		return p.sharedWithForks
	}
	return 0
}

// Trees is the size of each of our children with its descendants, by pid. A fork that was made for
// one of them counts as its descendant, without what it shares with its real parent.
func Trees() map[int]int64 {
	processes, sizes := readTable(), map[int]int64{}
	for _, child := range processes[os.Getpid()] {
		sizes[child.pid] = sharedWithForksOf(child.pid) + processes.size(os.Getpid(), child)
	}
	return sizes
}

func (t table) size(under int, root entry) int64 {
	size := root.resident
	if wasForkedElsewhere := root.parent != under; wasForkedElsewhere {
		size = max(size-sharedBy(root.pid), 0)
	}
	for _, child := range t[root.pid] {
		size += t.size(root.pid, child)
	}
	return size
}

// Total is our own resident size with that of the trees.
func Total(trees map[int]int64) int64 {
	used := Resident(os.Getpid())
	for _, size := range trees {
		used += size
	}
	return used
}
