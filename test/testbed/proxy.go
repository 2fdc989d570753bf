package testbed

import (
	"bufio"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Verdict is what a proxy does with a client's packet.
type Verdict int

// The verdicts.
const (
	Forward   Verdict = iota
	Cut               // close the connection in its place
	LoseReply         // let the server act on it, and close before the reply
	Strand            // close only the client's side in its place, as if the packet were still on its way
)

// Rule judges each packet of one connection, and may change it in place. A packet begins with its command.
type Rule func(packet []byte) Verdict

// Proxy stands between pools and the server, on loopback.
type Proxy struct {
	Address string
	// Delay is added to each round trip, in nanoseconds.
	Delay atomic.Int64
	// RoundTrips counts the packets that expect a reply.
	RoundTrips atomic.Int64
	listener   net.Listener
	server     string

	mu      sync.Mutex
	links   map[*link]bool
	down    bool
	silent  bool
	newRule func() Rule
}

type link struct {
	client, server net.Conn
	silent, doomed atomic.Bool
}

// NewProxy starts a proxy to the server.
func NewProxy(server string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{Address: listener.Addr().String(), listener: listener, server: server, links: map[*link]bool{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p, nil
}

// Judge gives each later connection a rule.
func (p *Proxy) Judge(newRule func() Rule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.newRule = newRule
}

// SetDown closes every connection, and with down also those that come later.
func (p *Proxy) SetDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = down
	for l := range p.links {
		l.close()
	}
}

// SetSilent with true stops forwarding without closing anything. Those connections stay dead for good.
func (p *Proxy) SetSilent(silent bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.silent = silent
	for l := range p.links {
		l.silent.CompareAndSwap(false, silent)
	}
}

// Close stops the proxy.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.SetDown(true)
}

func (l *link) close() { _, _ = l.client.Close(), l.server.Close() }

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	rule := func([]byte) Verdict { return Forward }
	p.mu.Lock()
	if p.links[l] = true; p.down {
		l.close()
	}
	if l.silent.Store(p.silent); p.newRule != nil {
		rule = p.newRule()
	}
	p.mu.Unlock()
	go l.passReplies()
	p.passRequests(l, rule)
	if _ = client.Close(); l.silent.Load() {
		return // the server must find out by itself
	}
	l.close()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (l *link) passReplies() {
	for buffer := make([]byte, 64<<10); ; {
		n, err := l.server.Read(buffer)
		switch {
		case l.silent.Load() && err != nil:
			return
		case err != nil || l.doomed.Load():
			l.close()
			return
		case !l.silent.Load():
			_, _ = l.client.Write(buffer[:n])
		}
	}
}

func (p *Proxy) passRequests(l *link, rule Rule) {
	const header, closeStatement = 4, 0x19
	for requests := bufio.NewReader(l.client); ; {
		head, err := requests.Peek(header)
		if err != nil {
			return
		}
		packet := make([]byte, header+int(head[0])+int(head[1])<<8+int(head[2])<<16)
		if _, err := io.ReadFull(requests, packet); err != nil {
			return
		}
		if l.silent.Load() {
			continue
		}
		if len(packet) > header && packet[header] != closeStatement {
			p.RoundTrips.Add(1)
		}
		switch rule(packet[header:]) {
		case Cut:
			return
		case Strand:
			l.silent.Store(true)
			return
		case LoseReply:
			l.doomed.Store(true)
		}
		if delay := time.Duration(p.Delay.Load()); delay > 0 {
			// Go's own timers round a short sleep up.
			_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(delay))), nil)
		}
		_, _ = l.server.Write(packet)
	}
}
