package feedback

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

func TestAnswersOfAResidentHandler(t *testing.T) {
	for lines, want := range map[string]string{
		`{"done":true}`:                                         "done",
		"\uFEFF\r\n { \"DONE\": true }\r\n":                     "done",
		`{"id":"7","done":true,"error":null}`:                   "done",
		`{"done":true,"error":""}`:                              "done",
		`{"done":true,"error":"half"}`:                          "error half",
		`{"done":false,"error":{"code":5}}`:                     `error {"code":5}`,
		`{"error":"x","permanent":true}`:                        "permanent",
		`{"snooze":"1m","progress":1}`:                          "snoozed for 1m0s",
		`{"log":"x","id":7}` + "\n" + `{"error":"y"}`:           "error y",
		`{"progress":1e999}` + "\n" + `{"done":true}`:           "done",
		`{"progress":1}`:                                        "none",
		`{"done":false}`:                                        "rubbish",
		`{"done":"yes"}`:                                        "rubbish",
		`{"id":7}`:                                              "rubbish",
		`{"ok":true}`:                                           "rubbish",
		`{"snooze":"soon","log":"x"}`:                           "rubbish",
		`done`:                                                  "rubbish",
		`{"error":"` + strings.Repeat("x", MaxStatement) + `"}`: "rubbish",
	} {
		l := &Listener{Job: &jobs.Job{}, Log: slog.New(slog.DiscardHandler), KeepProgress: func([]byte) {}}
		got := "done"
		switch answer, err := l.AwaitAnswer(NewLines(strings.NewReader(lines))); {
		case err != nil:
			got = "rubbish"
		case answer == nil:
			got = "none"
		case answer.Permanent != nil:
			got = "permanent"
		case answer.Snooze != nil:
			got = answer.Snooze.Error()
		case answer.Error != nil:
			got = "error " + *answer.Error
		}
		if got != want {
			t.Errorf("%.80s: got %s, want %s", lines, got, want)
		}
	}
}
