package account

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// LookAs calls look with the user's rights to files in place of root's, so that a path which the user has named shows nothing else.
// look must start no goroutine. Anyone but root looks as themselves.
func (u User) LookAs(look func()) {
	if os.Geteuid() != 0 {
		look()
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own, _ := unix.Getgroups()
	// These are package unix's, which change only this thread.
	_, _, _ = unix.Setgroups(u.Groups), unix.Setfsgid(u.GID), unix.Setfsuid(u.UID)
	defer func() { _, _, _ = unix.Setfsuid(0), unix.Setfsgid(os.Getegid()), unix.Setgroups(own) }()
	look()
}
