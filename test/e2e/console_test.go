package e2e

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// console is a running `queuety-pool console`, and a client of it that keeps its cookies.
type console struct {
	*pool
	link, root string
	client     *http.Client
}

// startConsole does not sign in.
func (q *queue) startConsole(words ...string) *console {
	q.Helper()
	jar, _ := cookiejar.New(nil)
	c := &console{pool: q.launch(q.command(append(words, "console")...)), client: &http.Client{Jar: jar}}
	c.awaitLog("the console is serving")
	c.link = regexp.MustCompile(`(?m)^http://\S+`).FindString(c.log())
	c.root, _, _ = strings.Cut(c.link, "?")
	return c
}

func (q *queue) openConsole(words ...string) *console {
	q.Helper()
	c := q.startConsole(words...)
	q.contains(c.page(strings.TrimPrefix(c.link, c.root)), "200 ")
	return c
}

// ask returns the status and the body. headers are pairs.
func (c *console) ask(method, address string, form url.Values, headers ...string) string {
	c.q.Helper()
	request, err := http.NewRequest(method, c.root+address, strings.NewReader(form.Encode()))
	c.q.must(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.client.Do(request)
	c.q.must(err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	c.q.must(err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// page waits until all of it has been read from the database.
func (c *console) page(address string) (text string) {
	c.q.Helper()
	c.q.await(address, func() bool {
		text = c.ask(http.MethodGet, address, nil)
		return !strings.Contains(text, "Still reading") && !strings.Contains(text, "slow to answer")
	})
	return text
}

func (c *console) awaitPage(address, text string) {
	c.q.Helper()
	c.q.await(text+" in "+address, func() bool { return strings.Contains(c.page(address), text) })
}

// confirm opens a confirmation, checks its question, and returns the form that answers yes.
func (c *console) confirm(query, question string) url.Values {
	c.q.Helper()
	page := c.page("confirm?" + query)
	c.q.contains(page, question)
	return url.Values{"plan": {regexp.MustCompile(`name="plan" value="(\w+)"`).FindStringSubmatch(page)[1]}}
}

func (c *console) apply(form url.Values, outcome string) {
	c.q.Helper()
	c.ask(http.MethodPost, "apply", form)
	c.awaitPage("activity", outcome)
}

// everyJob follows a list through its pages, and returns the jobs as SITE.SOURCE.ID.
func (c *console) everyJob(address string) (jobs []string) {
	for {
		page := c.page(address)
		for _, match := range regexp.MustCompile(`name="job" value="([^"]+)"`).FindAllStringSubmatch(page, -1) {
			jobs = append(jobs, match[1])
		}
		next := regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(page)
		if next == nil {
			return jobs
		}
		address = html.UnescapeString(strings.TrimPrefix(next[1], "./"))
	}
}

var consolePages = []string{"", "failures", "jobs", "handlers", "queues", "machines", "recurring", "activity", "job?id=1", "confirm?verb=delete&all=1"}

var pauseDefault = url.Values{"queue": {"default"}, "action": {"pause"}}

const countPaused = "SELECT COUNT(*) FROM {queue_states}"

func TestConsoleShowsAndChangesNothingWithoutItsToken(t *testing.T) {
	q := newQueue(t)
	q.add(job{Handler: "secret-handler"}, do{Pad: "confidential"})
	c := q.startConsole("QUEUETY_LISTEN=0.0.0.0:1")
	q.contains(c.link, "http://127.0.0.1:")
	for _, address := range append(consolePages, "?token=", "?token=WRONG", "nothing") {
		page := c.page(address)
		q.contains(page, "401 ")
		q.lacks(page, "secret-handler", "confidential", q.db.Name)
	}
	token := strings.TrimPrefix(c.link, c.root+"?token=")
	q.contains(c.ask(http.MethodPost, "pause", pauseDefault), "401 ")
	q.contains(c.ask(http.MethodPost, "login", url.Values{"password": {""}}), "401 ")
	q.contains(c.page("job?id=1&token="+token), "200 ", "confidential")

	for _, foreign := range [][]string{{"Origin", "http://127.0.0.1:1"}, {"Origin", "null"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}} {
		q.contains(c.ask(http.MethodPost, "pause", pauseDefault, foreign...), "403 ")
	}
	q.contains(c.page("pause?"+pauseDefault.Encode()), "405 ")
	q.equal("paused", q.query(countPaused), 0)
	q.contains(c.ask(http.MethodPost, "pause?back=//example.test/queues", pauseDefault, "Sec-Fetch-Site", "same-origin"), "200 ", "<h1>Queues", "Resume")
	q.equal("paused", q.query(countPaused), 1)
	c.awaitLog(`"action":"pause"`)
	q.equal("the token in the log", strings.Count(c.log(), token), 1)
	c.stop()
}

func TestConsoleNeedsAPasswordBeyondLoopback(t *testing.T) {
	q := newQueue(t)
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		q.refused(2, "needs a password", "console", "--listen="+address, "QUEUETY_CONSOLE_PASSWORD= ")
	}
	q.refused(2, "must hold one password", "console", "--password-file="+q.write("empty", "\r\n"))
	q.refused(2, "read the password", "console", "--password-file=missing")
	for _, given := range []string{"QUEUETY_CONSOLE_PASSWORD=pâss word", "--password-file=" + q.write("password", "\uFEFFpâss word\r\n\r\n")} {
		c := q.startConsole(given)
		q.equal("the link", c.link, c.root)
		q.contains(c.page("jobs?token="), "401 ", `type="password"`)
		q.contains(c.ask(http.MethodPost, "login", url.Values{"password": {"pass word"}}), "401 ", "not the password")
		q.contains(c.ask(http.MethodPost, "login", url.Values{"password": {"pâss word"}, "next": {"jobs"}}), "200 ", "<h1>Jobs")
		q.lacks(c.log(), "ss word")
	}
}

func TestConsoleChangesWhatWasCountedAndOnlyOnce(t *testing.T) {
	q := newQueue(t)
	bury := func(jobs int) {
		q.must(q.db.Fill(jobs, "handler, payload, status, failed_at, error_message",
			"IF(i % 4 = 3, 'other', 'mail'), '{}', 'buried', NOW() - INTERVAL i SECOND, IF(i % 4 = 2, 'refused', CONCAT('order ', i, ' not found\nat line ', i))"))
	}
	bury(1200)
	c := q.openConsole()
	q.contains(c.page("failures"), "order # not found", ">600<", ">300<", "refused")
	group := "handler=mail&shape=" + url.QueryEscape("order # not found")
	q.equal("the group's jobs", len(c.everyJob("jobs?"+group)), 600)

	yes := c.confirm("verb=retry&all=1&"+group, "Retry 600 jobs?")
	bury(4)
	q.exec("UPDATE {jobs} SET status = 'completed' WHERE id = 1")
	c.apply(yes, "599 of 600 queued again. 1 refused.")
	q.equal("jobs", q.tally(), "pending 0 599; completed 0 1; buried 0 604")
	q.contains(c.ask(http.MethodPost, "apply", yes), "599 of 600 queued again.")
	c.awaitLog(`"jobs queued again"`)
	q.contains(c.page("confirm?verb=retry&all=1&status=completed"), "There is no job to retry")

	c.apply(c.confirm("verb=cancel&all=1&handler=mail", "Cancel 599 jobs?"), "599 of 599 cancelled.")
	c.apply(c.confirm("verb=delete&job=0.queuety.1&job=0.queuety.2&job=0.queuety.2", "Delete 2 jobs?"), "2 of 2 deleted.")
	q.equal("jobs", q.tally(), "buried 0 1202")
	q.contains(c.page("job?id=1"), "404 ", "does not exist")
}

func TestConsoleGroupsErrorsByTheirCause(t *testing.T) {
	q := newQueue(t)
	for _, message := range []string{
		"no charge ch_3f9a", "no charge 550e8400-e29b-41d4-abcd-446655440000", "\n  no charge 7\r\nat line 9", "HTTP 401 for 7", "HTTP 401 for 88", "HTTP 500 for 7", " ",
	} {
		q.exec("INSERT INTO {jobs} (handler, payload, status, failed_at, error_message) VALUES ('h', '{}', 'buried', NOW(), ?)", message)
	}
	c := q.openConsole()
	q.equal("groups", strings.Count(c.page("failures"), `<tr id="group-`), 4)
	for shape, jobs := range map[string]int{"no charge #": 3, "HTTP 401 for #": 2, "HTTP 500 for #": 1, "(no message)": 1} {
		q.equal(shape, len(c.everyJob("jobs?shape="+url.QueryEscape(shape))), jobs)
	}
}

func TestConsoleKeepsDifferentCausesApart(t *testing.T) {
	q := newQueue(t)
	spellings := []string{
		"status: %d", "Status code: %d", "error: %d", "code=%d", "Error (%d)", "HTTP/1.1 %d", "HTTP/2 %d", `{"code":%d}`, `{"code": "%d"}`,
	}
	messages := []string{"订单123支付失败", "订单45支付失败", "用户456不存在"}
	for _, spelling := range spellings {
		messages = append(messages, fmt.Sprintf(spelling, 401), fmt.Sprintf(spelling, 500))
	}
	for _, message := range messages {
		q.exec("INSERT INTO {jobs} (handler, payload, status, failed_at, error_message) VALUES ('h', '{}', 'buried', NOW(), ?)", message)
	}
	page := q.openConsole().page("failures")
	q.equal("groups", strings.Count(page, `<tr id="group-`), len(messages)-1)
	q.contains(page, "订单#支付失败")
}

func TestConsoleLinksMeanExactlyTheNamesThatItShows(t *testing.T) {
	q := newQueue(t)
	names := []string{"mail", " mail", "mail\n", "", `"mail"`, "mail,other", "other"}
	for _, name := range names {
		q.exec("INSERT INTO {jobs} (handler, queue, payload, status, failed_at, error_message) VALUES (?, ?, '{}', 'buried', NOW(), 'no')", name, cmp.Or(name, "default"))
	}
	c := q.openConsole()
	for page, links := range map[string]string{"failures": `<a class="count" tabindex="-1" href="./([^"]+)"`, "queues": `<td class="main"><a href="./([^"]+queue=[^"]+)"`} {
		var found []string
		for _, link := range regexp.MustCompile(links).FindAllStringSubmatch(c.page(page), -1) {
			found = append(found, c.everyJob(html.UnescapeString(link[1]))...)
		}
		slices.Sort(found)
		q.equal("the jobs behind the links of "+page, strings.ReplaceAll(fmt.Sprint(found), "0.queuety.", ""), "[1 2 3 4 5 6 7]")
	}
	q.equal("a typed list", c.everyJob("jobs?queue=+Mail+,+other"), "[0.queuety.7 0.queuety.1]")

	for _, field := range regexp.MustCompile(`name="queue" value="([^"]+)"`).FindAllStringSubmatch(c.page("queues"), -1) {
		c.ask(http.MethodPost, "pause", url.Values{"queue": {html.UnescapeString(field[1])}, "action": {"pause"}})
	}
	q.awaitRows(fmt.Sprint(len(names)), "SELECT COUNT(*) FROM {jobs} JOIN {queue_states} USING (queue)")
}

func TestConsoleNamesWhatIsWrongWithAnAddress(t *testing.T) {
	q := newQueue(t)
	c := q.openConsole()
	for address, cause := range map[string]string{
		"jobs?status=lost": "The status is", "jobs?since=yesterday": "Since is", "failures?source=redis": "The source is", "jobs?from=7": "names no job",
		"?since=x": "Since is", "job?id=seven": "want a whole number", "confirm?verb=bury&all=1": "The verb is", "confirm?verb=delete&all=1&until=x": "Until is",
		"jobs?queue=a&source=cron": "Only Queuety has queues",
	} {
		q.contains(c.page(address), "400 ", cause)
	}
}

func TestConsoleSaysUnknownWhileTheDatabaseIsDown(t *testing.T) {
	q := newQueue(t)
	proxy := q.proxy()
	q.add(job{Delay: time.Hour}, do{})
	c := q.openConsole()
	claimsEmptiness := regexp.MustCompile("Nothing|No job|does not exist")
	proxy.SetDown(true)
	for _, address := range []string{"", "failures", "jobs", "handlers", "queues", "machines", "job?id=1"} {
		// Each part of a page keeps its last answer for a moment, so they become unknown one by one.
		q.await("all of /"+address+" to be unknown", func() bool {
			page := c.page(address)
			return strings.Contains(page, "Unknown: the database has not answered") && !claimsEmptiness.MatchString(page)
		})
	}
	q.contains(c.ask(http.MethodPost, "pause", pauseDefault), "<h1>Activity")
	c.awaitPage("activity", "It has failed")
	proxy.SetDown(false)
	c.awaitPage("jobs", `value="0.queuety.1"`)
}

func TestConsoleCountsAHandlerThatTimesOutAmongTheSlowest(t *testing.T) {
	q := newQueue(t)
	q.fillLogs(3, "handler, event, duration_ms", "'completes', 'completed', 2000")
	q.fillLogs(3, "handler, event, duration_ms", "'times_out', 'buried', 300000")
	_, slowest, _ := strings.Cut(q.openConsole().page(""), `id="slowest"`)
	q.equal("the slowest", regexp.MustCompile(`handler=\w+|failed after \w+`).FindAllString(slowest, 3), "[handler=times_out failed after 5m0s handler=completes]")
}
