package testbed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// clock is a server's own wall clock, which libfaketime keeps at an offset from the machine's.
type clock struct {
	library string
	offset  time.Duration
}

// StartServerWithClock starts a server whose wall clock StepClock can move. Its monotonic clock stays true.
func StartServerWithClock(options ...string) (*Server, error) {
	libraries, _ := filepath.Glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
	if len(libraries) == 0 {
		return nil, errors.New("a server with its own clock needs libfaketime (`make deps` installs it)")
	}
	return startServer(&clock{library: libraries[0]}, options)
}

// StepClock moves the server's clock by whole seconds, and returns once the server shows the step.
// The step outlasts a restart.
func (s *Server) StepClock(step time.Duration) error {
	if s.clock == nil {
		return errors.New("this server has the machine's clock; use StartServerWithClock")
	}
	s.clock.offset += step.Round(time.Second)
	if err := s.writeOffset(); err != nil {
		return err
	}
	if !Eventually(time.Minute, s.showsOffset) {
		return fmt.Errorf("the server's clock did not step by %s", step)
	}
	return nil
}

// ClockOffset is the sum of the steps so far.
func (s *Server) ClockOffset() time.Duration {
	if s.clock == nil {
		return 0
	}
	return s.clock.offset
}

func (s *Server) showsOffset() bool {
	var micros int64
	if s.Admin.QueryRow("SELECT ROUND(UNIX_TIMESTAMP(NOW(6)) * 1000000)").Scan(&micros) != nil {
		return false
	}
	return (time.Until(time.UnixMicro(micros)) - s.clock.offset).Abs() < 250*time.Millisecond
}

func (s *Server) offsetFile() string { return filepath.Join(s.dir, "clock") }

// writeOffset replaces the file whole, since the server may read it at any moment.
func (s *Server) writeOffset() error {
	draft := s.offsetFile() + ".new"
	if err := os.WriteFile(draft, fmt.Appendf(nil, "%+d\n", s.clock.offset/time.Second), 0o644); err != nil {
		return err
	}
	return os.Rename(draft, s.offsetFile())
}

func (s *Server) giveClock() error {
	s.process.Env = append(os.Environ(),
		"LD_PRELOAD="+s.clock.library,
		"FAKETIME_TIMESTAMP_FILE="+s.offsetFile(),
		"FAKETIME_CACHE_DURATION=0", // the file is read once in each second
		"FAKETIME_DONT_FAKE_MONOTONIC=1",
		"FAKETIME_FORCE_MONOTONIC_FIX=0", // it ends timed waits early, and the server's threads would spin
		"NO_FAKE_STAT=1",
	)
	return s.writeOffset()
}

// removeClockLitter deletes the shared memory that libfaketime leaves when its process is killed.
func (s *Server) removeClockLitter() {
	for _, name := range []string{"faketime_shm_", "sem.faketime_sem_"} {
		_ = os.Remove(fmt.Sprint("/dev/shm/", name, s.PID()))
	}
}
