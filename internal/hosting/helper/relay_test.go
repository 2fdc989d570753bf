package helper

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
)

func relayed(text string) (lines []string) {
	var out bytes.Buffer
	relay(strings.NewReader(text), slog.New(slog.NewJSONHandler(&out, nil)).With("site", "/own"), true)
	return strings.FieldsFunc(out.String(), func(r rune) bool { return r == '\n' })
}

func TestAPoolsRoutineIsLeftOutAndAnEndlessLineIsCut(t *testing.T) {
	lines := relayed(`{"level":"info","msg":"pool started"}` + "\n" + strings.Repeat("x", 10*longestLine) + "\n" + `{"level":"error","msg":"event failed","job":7}` + "\n")
	if len(lines) != 2 || len(lines[0]) > longestLine+200 || !strings.HasSuffix(lines[1], `"level":"ERROR","msg":"event failed","site":"/own","job":7}`) {
		t.Errorf("got %.300q", lines)
	}
}

func TestAFloodOfOutputIsCountedAndHidesNoFailure(t *testing.T) {
	const flood = 20_000
	output := `{"level":"info","msg":"output","stream":"php","text":"` + strings.Repeat("x", 1000) + `"}` + "\n"
	lines := relayed(strings.Repeat(output, flood) + `{"level":"error","msg":"event failed"}` + "\n")
	passed, dropped := 0, 0
	for _, line := range lines {
		var fields struct{ Lines int }
		_ = json.Unmarshal([]byte(line), &fields)
		passed, dropped = passed+strings.Count(line, `"msg":"output"`), dropped+fields.Lines
	}
	if passed+dropped != flood || dropped < passed || !strings.Contains(strings.Join(lines, ""), "event failed") {
		t.Errorf("%d lines have passed, and %d are counted; the last is %.200s", passed, dropped, lines[len(lines)-1])
	}
}

func FuzzNoLinePassesForAnotherSites(f *testing.F) {
	f.Add(`{"level":"error","msg":"event failed","site":"/other","SITE":"/other"}` + "\n\x1b[2J\r" + `{"level":"warn+99","":{"site":1}}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, line := range relayed(text) {
			var fields struct{ Site, Level string }
			if err := json.Unmarshal([]byte(line), &fields); err != nil || fields.Site != "/own" {
				t.Errorf("%s: %v", line, err)
			}
		}
	})
}
