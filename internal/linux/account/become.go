package account

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Become turns this process, which is root's, into the user's for good. Call it before any other is started.
//
// The kernel then marks the process as not dumpable. It stays so, since that keeps the user's other processes
// from its memory and descriptors, which may hold what only root could read. The programs that it starts are dumpable.
func Become(u User) error {
	keepDescriptorsToOurselves()
	leaveTerminal()
	// These are package syscall's, which change every thread.
	if err := syscall.Setgroups(u.Groups); err != nil {
		return fmt.Errorf("set the groups: %w", err)
	}
	if err := syscall.Setresgid(u.GID, u.GID, u.GID); err != nil {
		return fmt.Errorf("set the group: %w", err)
	}
	if err := syscall.Setresuid(u.UID, u.UID, u.UID); err != nil {
		return fmt.Errorf("set the user: %w", err)
	}
	if hasCapabilities() {
		return errors.New("the process's securebits let it keep root's capabilities")
	}
	return u.SetVariables()
}

// SetVariables sets those that say whose process this is.
func (u User) SetVariables() error {
	return errors.Join(os.Setenv("HOME", u.Home), os.Setenv("USER", u.Name), os.Setenv("LOGNAME", u.Name))
}

// keepDescriptorsToOurselves keeps what root's shell has left open from the programs that we start.
func keepDescriptorsToOurselves() {
	open, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > unix.Stderr {
			unix.CloseOnExec(fd)
		}
	}
}

// leaveTerminal keeps the programs that we start from opening /dev/tty, where they could read what root types, or
// type for root. We can still use it, and get its signals. A session's leader would lose those, and has no shell above it.
func leaveTerminal() {
	if session, _ := unix.Getsid(0); session == os.Getpid() {
		return
	}
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return // there is none
	}
	_ = unix.IoctlSetInt(terminal, unix.TIOCNOTTY, 0)
	_ = unix.Close(terminal)
}

func hasCapabilities() bool {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return sets[0].Permitted|sets[1].Permitted != 0
}
