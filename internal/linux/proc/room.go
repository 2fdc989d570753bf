package proc

import (
	"errors"

	"golang.org/x/sys/unix"
)

// OutOfRoom reports whether a process could not be started for want of processes or descriptors.
func OutOfRoom(err error) bool {
	return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)
}
