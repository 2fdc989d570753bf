package e2e

import (
	"strings"
	"testing"
)

const privateText = "sk_live_4711 of ann@example.test"

// everyRoute is all that the pool tells anyone who can reach its address.
func (p *pool) everyRoute() string {
	return p.get("/") + p.get("/readyz") + p.get("/healthz") + p.get("/metrics")
}

func TestOpenPageShowsNoErrorAndNoProgress(t *testing.T) {
	q := newQueue(t)
	q.add(job{MaxAttempts: 1}, do{Fault: "error", Error: []byte(privateText)})
	q.run("flush")
	q.exec("INSERT INTO {jobs} (handler, payload, status, reserved_at, heartbeat_data) VALUES ('elsewhere', '{}', 'processing', NOW(), ?)", `{"to":"`+privateText+`"}`)
	p := q.start()
	p.awaitSection("buried", "Buried: 1<")
	p.awaitSection("running", "elsewhere")
	q.lacks(p.everyRoute(), privateText)
	c := q.openConsole()
	q.contains(c.page("failures"), "ann@example.test")
	q.contains(c.page("machines"), privateText)
}

func TestOpenRoutesQuoteNoErrorOfTheDatabase(t *testing.T) {
	t.Parallel()
	for name, number := range map[string]string{"permanent": "1644", "temporary": "1114"} {
		t.Run(name, func(t *testing.T) {
			q := newQueue(t)
			q.with("QUEUETY_REPORTING=100ms")
			q.exec("CREATE TRIGGER objects BEFORE INSERT ON {pool_claims} FOR EACH ROW SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = " + number + ", MESSAGE_TEXT = '" + privateText + "'")
			q.add(job{}, do{})
			refused, other := q.start(), q.start("--queue=other")
			for p, route := range map[*pool]string{refused: "/readyz", other: "/"} {
				var answer string
				q.await("the error's number at "+route, func() bool {
					answer = p.get(route)
					return strings.Contains(strings.ToLower(answer), "error "+number)
				})
				q.lacks(answer+p.everyRoute(), privateText)
			}
			refused.awaitLog(privateText)
			q.exec("DROP TRIGGER objects")
		})
	}
}
