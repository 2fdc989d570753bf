package script

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// The variables that a script reads: the ledger's directory, and its pool's name and maximum.
const (
	DirVariable  = "LEDGER_DIR"
	PoolVariable = "LEDGER_POOL"
	MaxVariable  = "LEDGER_MAX"
)

// The events of a ledger. The last three are breaches.
const (
	Started   = "started"
	Ended     = "ended"
	Faulted   = "faulted"
	Cancelled = "cancelled"
	Overlap   = "overlap"
	OverGroup = "over-group"
	OverPool  = "over-pool"
)

// Entry is a line of the ledger.
type Entry struct {
	Event   string
	Job     uint64
	Attempt int
	PID     int
	Parent  int
	Pool    string
	Size    int
	At      time.Time
	// Part names the step, member or callback that ran. Only PHP's entries have it, and IdleSince.
	Part string `json:",omitempty"`
	// IdleSince is when the process had booted or last run a part. It may not have used its connection since.
	IdleSince time.Time `json:",omitzero"`
}

// Read returns a directory's ledger, in the order that it was written.
func Read(dir string) (entries []Entry) {
	text, _ := os.ReadFile(filepath.Join(dir, "ledger"))
	for line := range bytes.Lines(text) {
		var entry Entry
		if json.Unmarshal(line, &entry) == nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

func path(name string) string { return filepath.Join(os.Getenv(DirVariable), name) }

// run holds locks for as long as it lives. The kernel frees them however it ends, so a lock that is
// taken shows a run that is alive now, with no clocks to compare.
type run struct {
	Entry
	locks []*os.File
}

func (r *run) begin(s Script) {
	r.Pool, r.Parent = os.Getenv(PoolVariable), os.Getppid()
	if !r.lock("jobs", int64(r.Job), 1, 1) {
		r.write(Overlap)
	}
	if s.Limit > 0 && !r.lock("group-"+s.Group, 1, s.Limit, max(s.Cost, 1)) {
		r.write(OverGroup)
	}
	if limit, _ := strconv.Atoi(os.Getenv(MaxVariable)); limit > 0 && !r.lock("pool-"+r.Pool, 1, limit, 1) {
		r.write(OverPool)
	}
	r.write(Started)
}

// lock takes some of the places that begin at first. Byte 0 keeps two runs from searching at once.
func (r *run) lock(name string, first int64, places, wanted int) bool {
	file, err := os.OpenFile(path(name), os.O_CREATE|os.O_RDWR, 0o666)
	if err != nil {
		panic(err)
	}
	r.locks = append(r.locks, file)
	set := func(command int, kind int16, at int64) bool {
		for {
			if err := unix.FcntlFlock(file.Fd(), command, &unix.Flock_t{Type: kind, Start: at, Len: 1}); !errors.Is(err, unix.EINTR) {
				return err == nil
			}
		}
	}
	set(unix.F_OFD_SETLKW, unix.F_WRLCK, 0)
	defer set(unix.F_OFD_SETLK, unix.F_UNLCK, 0)
	for at := first; at < first+int64(places) && wanted > 0; at++ {
		if set(unix.F_OFD_SETLK, unix.F_WRLCK, at) {
			wanted--
		}
	}
	return wanted == 0
}

func (r *run) release() {
	for _, file := range r.locks {
		_ = file.Close()
	}
}

func (r *run) write(event string) {
	r.Event, r.At = event, time.Now()
	line, _ := json.Marshal(r.Entry)
	file, err := os.OpenFile(path("ledger"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666)
	if err == nil {
		_, err = file.Write(append(line, '\n'))
	}
	if err = errors.Join(err, file.Close()); err != nil {
		panic(err)
	}
}
