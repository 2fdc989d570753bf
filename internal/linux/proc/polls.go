package proc

import "golang.org/x/sys/unix"

// PollBreaker gets a process out of a wait on a socket that it takes up again after each signal, as libraries do.
//
// To shut the socket down from outside needs the right to trace the process, which containers and many systems deny.
// But poll(2) refuses more descriptors than the process may open, and its user may set that limit to none.
type PollBreaker struct {
	process *Process
	// limit is the process's own, once it has been lowered.
	limit *unix.Rlimit
}

// PollBreaker changes nothing yet.
func (p *Process) PollBreaker() *PollBreaker { return &PollBreaker{process: p} }

// Break has each poll fail that the process begins from now on. It can open no file either.
func (b *PollBreaker) Break() {
	if b.limit == nil {
		var own unix.Rlimit
		if !b.prlimit(nil, &own) {
			return
		}
		b.limit = &own
	}
	b.prlimit(&unix.Rlimit{Cur: 0, Max: b.limit.Max}, nil)
}

// Mend undoes that.
func (b *PollBreaker) Mend() {
	if b.limit != nil {
		b.prlimit(b.limit, nil)
	}
}

// prlimit leaves a process that has been reaped, since its pid may be another's.
func (b *PollBreaker) prlimit(set, get *unix.Rlimit) (worked bool) {
	select {
	case <-b.process.exited:
		return false
	default:
		return unix.Prlimit(b.process.PID, unix.RLIMIT_NOFILE, set, get) == nil
	}
}
