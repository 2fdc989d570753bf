package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/queuety-pool/queuety-pool/internal/parent/notices"
	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file has the receivers of notices.

// chat is a URL that takes them. Its path is a secret, which every test looks for in the logs.
type chat struct {
	q        *queue
	url      string
	isDown   atomic.Bool
	requests atomic.Int64
	mu       sync.Mutex
	text     string
	notices  []notices.Notice
}

// withChat has the pools that are started from now on look every 200 ms, and tell the chat.
func (q *queue) withChat() *chat {
	c := q.newChat()
	q.with("QUEUETY_NOTIFY="+c.url, "QUEUETY_REPORTING=100ms")
	return c
}

func (q *queue) newChat() *chat {
	c := &chat{q: q}
	server := httptest.NewServer(c)
	q.Cleanup(server.Close)
	c.url = server.URL + "/" + testbed.Password
	return c
}

func (c *chat) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer c.requests.Add(1)
	if c.isDown.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	var message struct {
		Text    string
		Notices []notices.Notice
	}
	_ = json.NewDecoder(r.Body).Decode(&message) // a heartbeat has none
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text, c.notices = c.text+message.Text, append(c.notices, message.Notices...)
}

// told lists the notices so far. It leaves out silent pools unless those are asked for, since a busy machine can silence any for two seconds.
func (c *chat) told(withSilent bool) (list, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var each []string
	for _, n := range c.notices {
		if withSilent || n.Kind != "silent_pool" {
			each = append(each, strings.TrimSpace(fmt.Sprint(n.State, " ", n.Kind, " ", n.Handler)))
		}
	}
	return strings.Join(each, ", "), c.text
}

// expect waits until just these have arrived, and returns the text of all.
func (c *chat) expect(want ...string) string {
	c.q.Helper()
	wanted := strings.Join(want, ", ")
	withSilent := strings.Contains(wanted, "silent_pool")
	testbed.Eventually(patience, func() bool { list, _ := c.told(withSilent); return list == wanted || !strings.HasPrefix(wanted, list) })
	list, text := c.told(withSilent)
	c.q.equal("the notices in\n"+text, list, wanted)
	return text
}

// inbox is an owner's mail.
type inbox struct {
	*testbed.MailServer
	q *queue
}

func (q *queue) withInbox() inbox {
	server, err := testbed.StartMailServer()
	q.must(err)
	q.Cleanup(server.Close)
	q.with("QUEUETY_NOTIFY=mailto:owner@example.test", "QUEUETY_SMTP="+server.URL(), "QUEUETY_REPORTING=100ms")
	return inbox{server, q}
}

// about lists the mails that have the text.
func (i inbox) about(text string) []testbed.Mail {
	return slices.DeleteFunc(i.Mails(), func(m testbed.Mail) bool { return !strings.Contains(m.Text, text) })
}

func (i inbox) await(text string) testbed.Mail {
	i.q.Helper()
	i.q.await("a mail with "+text, func() bool { return len(i.about(text)) > 0 })
	return i.about(text)[0]
}
