package e2e

import (
	"context"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// button is the query of the confirmation that a button of a page leads to.
func (c *console) button(address, id string) string {
	c.q.Helper()
	link := regexp.MustCompile(`id="` + id + `" class="button" href="./confirm\?([^"]+)"`).FindStringSubmatch(c.page(address))
	if link == nil {
		c.q.Fatalf("%s has no button %s", address, id)
	}
	return html.UnescapeString(link[1])
}

// ticked is the query that a list's form sends with every row ticked.
func (c *console) ticked(address, verb string) string {
	_, rows, _ := strings.Cut(c.page(address), `<tbody id="rows"`)
	form := url.Values{"verb": {verb}}
	for _, field := range regexp.MustCompile(`<input [^>]*name="([^"]+)" value="([^"]*)"`).FindAllStringSubmatch(rows, -1) {
		form.Add(field[1], html.UnescapeString(field[2]))
	}
	return form.Encode()
}

// confirmEachWay opens the confirmations of a list's only job: from its page, as a ticked row, and as all that match.
func (c *console) confirmEachWay(jobPage, list, verb, status string) (forms []url.Values) {
	c.q.Helper()
	for _, query := range []string{c.button(jobPage, verb), c.ticked(list, verb), c.button(list, verb+"-all")} {
		c.q.contains(c.page("confirm?"+query), `<span class="pill `+status+`">`+status+`</span>`)
		forms = append(forms, c.confirm(query, " 1 job?"))
	}
	return forms
}

// latestChange sends a confirmation, and returns what the page of activity says of it once it has ended.
func (c *console) latestChange(form url.Values) (text string) {
	c.q.Helper()
	c.ask(http.MethodPost, "apply", form)
	c.q.await("the change to end", func() bool {
		_, text, _ = strings.Cut(c.page("activity"), `<tr id="change-`)
		text, _, _ = strings.Cut(text, "</tr>")
		return !strings.Contains(text, "Under way")
	})
	return text
}

func (c *console) eachIsRefused(forms []url.Values, why string) {
	c.q.Helper()
	for _, form := range forms {
		c.q.contains(c.latestChange(form), "0 of 1 ", "1 refused", why)
	}
}

func TestConfirmationHoldsOnlyForTheJobAsItWasShown(t *testing.T) {
	t.Parallel()
	for name, since := range map[string]struct {
		faults     int
		state, why string
	}{
		"completed":    {1, "completed 2", "has become completed"},
		"failed again": {2, "buried 2", "is buried again"},
	} {
		t.Run(name, func(t *testing.T) {
			q := newQueue(t)
			id := q.add(job{MaxAttempts: 1}, do{Fault: "error", Faults: since.faults})
			q.run("flush")
			c := q.openConsole()
			stale := []string{c.button("job?id=1", "retry"), c.ticked("jobs", "retry")}
			forms := append(c.confirmEachWay("job?id=1", "jobs", "retry", "buried"), c.confirmEachWay("job?id=1", "jobs", "delete", "buried")...)
			q.run("retry", "1")
			q.run("flush")
			c.eachIsRefused(forms, since.why)
			q.equal("the job", q.state(id), since.state)
			for _, query := range stale { // as the browser's Back asks for it again
				page := c.page("confirm?" + query)
				q.contains(page, "There is no job to retry", since.why)
				q.lacks(page, `name="plan"`)
			}
		})
	}
}

func TestConfirmationToCancelAPendingJobEndsNoRun(t *testing.T) {
	q := newQueue(t)
	id := q.add(job{}, do{Gate: "go"})
	c := q.openConsole()
	forms := c.confirmEachWay("job?id=1", "jobs", "cancel", "pending")
	q.start()
	q.awaitStart(id, 1)
	c.eachIsRefused(forms, "has become processing")
	q.equal("the job", q.state(id), "processing 1")
	q.contains(c.latestChange(c.confirmEachWay("job?id=1", "jobs", "cancel", "processing")[0]), "1 of 1 cancelled")
}

func TestConfirmationOfACompletedJobSaysThatItWillRunAgain(t *testing.T) {
	q := newQueue(t)
	id := q.add(job{}, do{})
	q.run("flush")
	c := q.openConsole()
	c.apply(c.confirm(c.button("job?id=1", "retry"), "completed, and will do its work a second time"), "1 of 1 queued again")
	q.equal("the job", q.state(id), "pending 1")
}

func TestConfirmationIsCheckedUnderTheRowsLock(t *testing.T) {
	q := newQueue(t)
	id := q.add(job{MaxAttempts: 1}, do{Fault: "error"})
	q.run("flush")
	c := q.openConsole()
	yes := c.confirm(c.button("job?id=1", "retry"), "Retry 1 job?")
	commit := q.uncommitted("UPDATE {jobs} SET status = 'completed' WHERE id = 1")
	c.ask(http.MethodPost, "apply", yes)
	commit()
	c.awaitPage("activity", "of 1 queued again")
	q.equal("the job", q.state(id), "completed 1")
}

// uncommitted makes a change, and returns what commits it once someone waits to lock its row.
func (q *queue) uncommitted(statement string) (commit func()) {
	tx, err := q.db.BeginTx(context.Background(), nil)
	q.must(err)
	q.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.Exec(q.tables.Replace(statement))
	q.must(err)
	return func() {
		q.awaitRows("1", "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE '%FOR UPDATE'")
		q.must(tx.Commit())
	}
}

func TestRepeatedConfirmationShowsTheFirstResult(t *testing.T) {
	q := newQueue(t)
	q.add(job{Delay: time.Hour}, do{})
	c := q.openConsole()
	yes := c.confirm(c.button("job?id=1", "delete"), "Delete 1 job?")
	var clicks sync.WaitGroup
	for range 4 {
		clicks.Go(func() { q.contains(c.ask(http.MethodPost, "apply", yes), "200 ", `<tr id="change-1"`) })
	}
	clicks.Wait()
	c.awaitPage("activity", "1 of 1 deleted.")
	again := c.ask(http.MethodPost, "apply", yes)
	q.contains(again, "200 ", "1 of 1 deleted.")
	q.lacks(again, "change-2")
	q.contains(c.ask(http.MethodPost, "apply", url.Values{"plan": {"UNKNOWN"}}), "410 ")
}

func TestTickedJobsThatHaveChangedAreLeftOutAndTheOthersChanged(t *testing.T) {
	q := newQueue(t)
	q.addMany(3, job{Delay: time.Hour}, do{})
	c := q.openConsole()
	stale := c.ticked("jobs", "delete")
	q.run("cancel", "1")
	yes := c.confirm(stale, "job 1 has become buried")
	q.run("cancel", "2")
	q.contains(c.latestChange(yes), "1 of 2 deleted", "job 2 has become buried")
	q.equal("jobs", q.query("SELECT id FROM {jobs} ORDER BY id"), "1; 2")
}
