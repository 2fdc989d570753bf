package web

import (
	"net"
	"net/http"
	"sync"
	"time"
)

// leastStay is how long a client has to send its request, however many others are arriving.
const leastStay = 50 * time.Millisecond

// crowd caps the open connections. A newcomer displaces an old one, since making it wait for a place
// would let idle clients shut the probes out.
type crowd struct {
	limit int

	mu      sync.Mutex
	clients map[net.Conn]client
}

type client struct {
	asking bool // its request has been read, and the answer has not been taken
	since  time.Time
}

func newCrowd(limit int) *crowd { return &crowd{limit: limit, clients: map[net.Conn]client{}} }

// track is the server's ConnState hook. For a new connection it runs in the loop that accepts, so no
// other is accepted until this one has a place.
func (c *crowd) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		c.makeRoom()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, present := c.clients[conn]
	switch {
	case state == http.StateClosed:
		delete(c.clients, conn)
	case state == http.StateNew:
		c.clients[conn] = client{since: time.Now()}
	case present:
		c.clients[conn] = client{asking: state == http.StateActive, since: time.Now()}
	}
}

func (c *crowd) makeRoom() {
	oldest, since := c.surplus()
	if oldest == nil {
		return
	}
	if wait := leastStay - time.Since(since); wait > 0 {
		time.Sleep(wait)
		oldest, _ = c.surplus() // it may have sent its request, or left
	}
	if oldest != nil {
		c.track(oldest, http.StateClosed)
		_ = oldest.Close()
	}
}

// surplus is the connection that must go before another may come, or nil. Those that await an answer
// are spared while they are the minority: a client can also stay by never reading its answer.
func (c *crowd) surplus() (oldest net.Conn, since time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.clients) < c.limit {
		return nil, since
	}
	asking := 0
	for _, client := range c.clients {
		if client.asking {
			asking++
		}
	}
	mostAreAsking := asking > c.limit/2
	for conn, client := range c.clients {
		isOlder := oldest == nil || client.since.Before(since)
		if client.asking == mostAreAsking && isOlder {
			oldest, since = conn, client.since
		}
	}
	return oldest, since
}
