package traffic

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// What an entry says. A piece of work is one request, or one run of a job.
const (
	requested = "requested" // the work is a request, named in Job
	started   = "started"   // the work is a run of Job
	ended     = "ended"
	stored    = "stored" // Job, at the time before the call
	refused   = "refused"
	cancelled = "cancelled" // Job, at the time after the call
	cleared   = "cleared"   // every event of Hook, at the time after the call
	wrote     = "wrote"     // the web server has written Copy to the cron option
)

// entry is a line of the ledger, which soak-traffic.php writes. All its times are by the machine's monotonic clock.
type entry struct {
	What, Work, Job, Hook string
	At                    time.Duration
	process
	// What a run has found: not what its storer saves last, or not the setting that its storer has changed.
	ReadNothing, LacksSetting bool
	// Copy names the events in a value of the cron option, with spaces between.
	Copy string
}

// process is one boot of WordPress, of which a process of FPM has one for each request.
type process struct {
	PID    int
	Boot   time.Duration
	InPool bool
}

func (e entry) isAction() bool    { return strings.HasPrefix(e.Hook, "soak_action") }
func (e entry) isRecurring() bool { return strings.HasPrefix(e.Hook, "soak_recurring") }

// readLedger leaves out a last line that is still being written.
func readLedger(path string) (entries []entry, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (e entry) String() string {
	where := "the web server"
	if e.InPool {
		where = "the pool"
	}
	return fmt.Sprintf("%s %s %s, in process %d of %s, booted at %s", stamp(e.At), e.Work, e.What, e.PID, where, stamp(e.Boot))
}

// stamp gives the time of day, as the pool's log has it.
func stamp(moment time.Duration) string {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return time.Now().Add(moment - time.Duration(now.Nano())).Format("15:04:05.000")
}
