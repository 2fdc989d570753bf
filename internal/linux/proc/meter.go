package proc

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"
)

// Meter measures a process's resident size, cheaply enough to do so around every job.
type Meter struct {
	status, clearRefs int
	buffer            [4096]byte
}

// Meter opens one for the process.
func (p *Process) Meter() *Meter { return newMeter(strconv.Itoa(p.PID)) }

// newMeter takes the name of a folder in /proc. Without that it reads zeros.
func newMeter(process string) *Meter {
	m := &Meter{}
	m.status, _ = unix.Open("/proc/"+process+"/status", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	m.clearRefs, _ = unix.Open("/proc/"+process+"/clear_refs", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	return m
}

// ResetPeak lowers the peak to the current size.
func (m *Meter) ResetPeak() { _, _ = unix.Write(m.clearRefs, []byte("5")) }

// Read returns the current and the peak size in bytes.
func (m *Meter) Read() (current, peak int64) {
	n, _ := unix.Pread(m.status, m.buffer[:], 0)
	field := func(name string) int64 {
		_, rest, _ := bytes.Cut(m.buffer[:max(n, 0)], []byte(name))
		digits, _, _ := bytes.Cut(rest, []byte("kB"))
		kB, _ := strconv.ParseInt(string(bytes.TrimSpace(digits)), 10, 64)
		return kB << 10
	}
	return field("VmRSS:"), field("VmHWM:")
}

// Close closes its files.
func (m *Meter) Close() {
	_ = unix.Close(m.status)
	_ = unix.Close(m.clearRefs)
}
