package capacity

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
)

// census is the visible processes at one moment. Both limits count each thread as a process.
type census struct {
	threads  map[int]int   // by pid
	children map[int][]int // by the parent's pid
	byUser   map[int]int   // threads, by real uid
}

func takeCensus(root string) census {
	c := census{threads: map[int]int{}, children: map[int][]int{}, byUser: map[int]int{}}
	parentOf := map[int]int{}
	entries, _ := os.ReadDir(filepath.Join(root, "proc"))
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		status := readText(root, "proc", entry.Name(), "status")
		if status == "" {
			continue // it has just ended
		}
		c.threads[pid], parentOf[pid] = numberAfter(status, "\nThreads:"), numberAfter(status, "\nPPid:")
		c.byUser[numberAfter(status, "\nUid:")] += c.threads[pid]
	}
	proc.Reparent(parentOf)
	for pid, parent := range parentOf {
		c.children[parent] = append(c.children[parent], pid)
	}
	return c
}

// tree is the threads of a process and of its descendants.
func (c census) tree(pid int) int {
	total := c.threads[pid]
	for _, child := range c.children[pid] {
		total += c.tree(child)
	}
	return total
}

func readText(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return string(text)
}

// numberAfter is the first word after a label, or zero if that is missing or no number.
func numberAfter(text, label string) int {
	_, rest, _ := strings.Cut(text, label)
	for word := range strings.FieldsSeq(rest) {
		n, _ := strconv.Atoi(word)
		return n
	}
	return 0
}

// LimitUser lets this process and its descendants bring their user to so many more processes and threads than that has now.
// The user's other processes keep their own limit. A lower one stays.
func LimitUser(uid, more int) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err != nil {
		return err
	}
	most := min(limit.Cur, uint64(takeCensus("/").byUser[uid]+more))
	return unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: most, Max: most})
}
