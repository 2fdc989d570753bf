package link

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// The descriptors that a helper is started with.
const socketFD, listenerFD = 3, 4

// Host is a helper's end of the link.
type Host struct {
	*wire.Encoder[Up]
	*wire.Decoder[Down]
}

// ErrNoHost is for a helper that someone else has started.
var ErrNoHost = errors.New("only queuety-pool host starts a helper")

// Open reads the first message.
func Open() (*Host, *Start, error) {
	file := os.NewFile(socketFD, "host")
	socket, err := net.FileConn(file) // a copy that no program inherits
	if err != nil {
		return nil, nil, ErrNoHost
	}
	_ = file.Close()
	unix.CloseOnExec(listenerFD)
	host := &Host{wire.NewEncoder[Up](socket), wire.NewDecoder[Down](socket)}
	first, err := host.Next()
	if err != nil || first.Start == nil {
		return nil, nil, ErrNoHost
	}
	return host, first.Start, nil
}

// Listener is the one for Show.
func Listener() (net.Listener, error) {
	file := os.NewFile(listenerFD, "listener")
	defer func() { _ = file.Close() }()
	return net.FileListener(file)
}
