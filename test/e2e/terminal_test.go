package e2e

import (
	"encoding/csv"
	"strings"
	"testing"
)

func TestFlushShowsWhatJobsPrintAndNothingElse(t *testing.T) {
	q := newStandIn(t)
	q.shell("greet", "echo from a program")
	flush := func(words ...string) string {
		q.add(job{Handler: "greet"}, do{})
		q.addPHP(`echo "from PHP\n";`)
		stdout, stderr, _ := q.try("", append(words, "flush")...)
		q.contains(stdout, "2 completed")
		return stderr
	}
	log := flush()
	q.contains(log, `"text":"from a program","job":1`, `"text":"from PHP","job":2`)
	q.equal("lines", strings.Count(log, "\n"), 2)
	q.equal("the log at a level that was asked for", flush("--log-level=warn"), "")
}

func TestNoFormatLetsATerminalObeyAJobsText(t *testing.T) {
	q := newQueue(t)
	const text = "=a\x1b[2J\u009b1m\rb\r\n\tc"
	q.write("text", text)
	q.shell("fail", "cat text >&2; exit 1")
	q.add(job{Handler: "fail", MaxAttempts: 1}, do{})
	_, log, _ := q.try("", "flush", "--log-format=text")
	q.contains(log, "[2J")
	q.lacks(log, "\x1b", "\u009b")

	records, err := csv.NewReader(strings.NewReader(q.run("inspect", "1", "--format=csv"))).ReadAll()
	q.must(err)
	q.contains(strings.Join(records[1], ","), `,'=a\x1b[2J\u009b1m\rb`+"\n\tc,")

	q.lacks(q.run("inspect", "1", "--format=json"), "\x1b", "\u009b")
	var row struct {
		Error string `json:"error_message"`
	}
	q.runJSON(&row, "inspect", "1")
	q.equal("the text in JSON", row.Error, text)
}
