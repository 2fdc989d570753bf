// Package systemd tells systemd how a service is, and asks it how a unit is set up.
package systemd

import (
	"net"
	"os"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// Notifier sends the messages of sd_notify(3).
type Notifier struct {
	socket string
	// Watchdog is how long systemd waits for a sign of life, or zero.
	Watchdog time.Duration
}

// TakeNotifier returns nil if systemd does not listen. It removes systemd's variables, so that
// no job's program speaks for the service. That is also why it cannot send with the library, which reads them each time.
func TakeNotifier() *Notifier {
	n := &Notifier{socket: os.Getenv("NOTIFY_SOCKET")}
	n.Watchdog, _ = daemon.SdWatchdogEnabled(true)
	_ = os.Unsetenv("NOTIFY_SOCKET")
	if n.socket == "" {
		return nil
	}
	return n
}

// Send sends assignments such as READY=1 as one message.
func (n *Notifier) Send(assignments ...string) error {
	conn, err := net.Dial("unixgram", n.socket)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, err = conn.Write([]byte(strings.Join(assignments, "\n")))
	return err
}
