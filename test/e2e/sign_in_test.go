package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
)

// beginSignIn sends all of a sign-in but its form, and returns once the console is waiting for that.
func (c *console) beginSignIn(form string) (*net.TCPConn, *bufio.Reader) {
	conn, err := net.Dial("tcp", strings.Trim(strings.TrimPrefix(c.root, "http:"), "/"))
	c.q.must(err)
	c.q.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "POST /login HTTP/1.1\r\nHost: console\r\nExpect: 100-continue\r\n"+
		"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n\r\n", len(form))
	c.q.must(err)
	answers := bufio.NewReader(conn)
	c.q.equal("the first answer", statusOfNext(answers), http.StatusContinue)
	return conn.(*net.TCPConn), answers
}

// statusOfNext is zero if no answer comes.
func statusOfNext(answers *bufio.Reader) int {
	response, err := http.ReadResponse(answers, nil)
	if err != nil {
		return 0
	}
	_ = response.Body.Close()
	return response.StatusCode
}

func TestSlowSignInHoldsUpNoOther(t *testing.T) {
	q := newQueue(t)
	c := q.startConsole("QUEUETY_CONSOLE_PASSWORD=right")
	slow, answers := c.beginSignIn("password=right")
	q.contains(c.ask(http.MethodPost, "login", url.Values{"password": {"right"}}), "200 ", "<h1>Overview")
	// Had the other waited for it, its time would have run out by now.
	_, _ = io.WriteString(slow, "password=right")
	q.equal("the slow one's answer", statusOfNext(answers), http.StatusSeeOther)
}

func TestEveryWrongPasswordThatIsAnsweredCounts(t *testing.T) {
	q := newQueue(t)
	c := q.startConsole("QUEUETY_CONSOLE_PASSWORD=right")
	first, answers := c.beginSignIn("password=wrong")
	_, _ = io.WriteString(first, "password=wrong")
	c.awaitLog("a wrong password was given")
	all := []*bufio.Reader{answers}
	// Each of these stops sending while it awaits its turn, which the server takes for hanging up, and still reads.
	for range 3 {
		conn, answers := c.beginSignIn("password=wrong")
		_, _ = io.WriteString(conn, "password=wrong")
		all = append(all, answers)
		q.must(conn.CloseWrite())
	}
	answered := 0
	for _, answers := range all {
		if statusOfNext(answers) == http.StatusUnauthorized {
			answered++
		}
	}
	c.stop()
	q.equal("guesses that were counted", strings.Count(c.log(), "a wrong password was given"), answered)
}

func TestEachBrowserHasASessionThatCanBeEnded(t *testing.T) {
	q := newQueue(t)
	first := q.openConsole()
	second := *first
	jar, _ := cookiejar.New(nil)
	second.client = &http.Client{Jar: jar}
	q.contains(second.page(strings.TrimPrefix(first.link, first.root)), "200 ")
	root, _ := url.Parse(first.root)
	copied := first.client.Jar.Cookies(root)[0].String()

	q.contains(first.ask(http.MethodPost, "logout", nil), "401 ")
	q.contains(first.ask(http.MethodGet, "jobs", nil, "Cookie", copied), "401 ")
	q.contains(second.page("jobs"), "200 ")
}

func TestSigningInWorksBehindAProxyThatKeepsItsPrefix(t *testing.T) {
	q := newQueue(t)
	c := q.startConsole("QUEUETY_CONSOLE_PASSWORD=word")
	c.root += "ops/queue/"
	q.contains(c.page(""), "401 ", `action="login"`)
	q.contains(c.ask(http.MethodPost, "login", url.Values{"password": {"word"}, "next": {"jobs"}}), "200 ", "<h1>Jobs")
	q.contains(c.page("assets/page.css"), "200 ")
}
