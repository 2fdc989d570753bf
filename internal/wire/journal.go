package wire

import (
	"encoding/json"
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// JournalFD is the child's descriptor for its journal, if Start.Bundles is set.
const JournalFD = 4

// Journal is a file in memory, in which a child notes how far it has come in a bundle. Unlike a message,
// a note wakes nobody. The parent reads them only if the child dies, or has printed something.
type Journal struct {
	File *os.File
	size int64
}

// Entry says that a job's handler is about to start or, with a Result, that it has completed.
type Entry struct {
	JobID  uint64       `json:"job_id"`
	Result *jobs.Result `json:"result,omitempty"`
	// Printed is how many bytes the child had printed in this bundle when the job started.
	Printed int `json:"printed,omitempty"`
}

// NewJournal makes an empty one.
func NewJournal() (*Journal, error) {
	fd, err := unix.MemfdCreate("journal", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return &Journal{File: os.NewFile(uintptr(fd), "journal")}, nil
}

// Clear empties it for the next bundle.
func (j *Journal) Clear() error {
	j.size = 0
	return j.File.Truncate(0)
}

// Note adds an entry.
func (j *Journal) Note(entry Entry) error {
	line, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	written, err := j.File.WriteAt(append(line, '\n'), j.size)
	j.size += int64(written)
	return err
}

// Entries returns those that are whole, in order.
func (j *Journal) Entries() (entries []Entry) {
	lines := NewDecoder[Entry](io.NewSectionReader(j.File, 0, math.MaxInt64))
	for {
		entry, err := lines.Next()
		if err != nil {
			return entries
		}
		entries = append(entries, entry)
	}
}
