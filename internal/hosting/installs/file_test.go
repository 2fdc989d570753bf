package installs

import (
	"fmt"
	"strings"
	"testing"
)

const clean = `defaults: {max-workers: 2, retries: {mail: 3}, env: {A: b}}
sites:
  - /var/www/*/htdocs
  - {path: /var/www/shop/htdocs, sources: [cron, actions], skip: false}
`

func summary(plan Plan) (text string) {
	for _, e := range plan.Entries {
		whole := e.over(plan.Defaults)
		text += fmt.Sprintln(whole.Path, whole.Flags, whole.Variables, Install{Entry: whole}.isSkipped())
	}
	return text
}

func TestFileMeansTheSameHoweverItIsTyped(t *testing.T) {
	const want = "/var/www/*/htdocs map[max-workers:2 retries:mail=3] map[A:b] false\n" +
		"/var/www/shop/htdocs map[max-workers:2 retries:mail=3 sources:cron,actions] map[A:b] false\n"
	for _, text := range []string{
		clean, strings.ReplaceAll(clean, "\n", "  \r\n\r\n"), "---\n# a comment\n" + clean,
		strings.NewReplacer("max-workers", "MAX_WORKERS", "sites:", "Sites:", "sources", "--sources", "false", "No", "{mail: 3}", `" mail=3 "`).Replace(clean),
	} {
		if plan, err := parse("f", text); err != nil || summary(plan) != want {
			t.Errorf("%q: got %s and %v", text, summary(plan), err)
		}
	}
}

func TestBadLineNamesItself(t *testing.T) {
	for line, want := range map[string]string{
		"  - {path: /a, max-worker: 2}":            `f, line 5: "max-worker" is no key here; did you mean max-workers?`,
		"  - {path: /a, max-workers: many}":        `f, line 5: max-workers is "many"`,
		"  - {path: /a, workers: 2}":               "f, line 5: workers is no setting of a site",
		"  - {path: /a, path: /b}":                 `f, line 5: "path" is given twice`,
		"  - {path: /a, skip: perhaps}":            "f, line 5: want true or false",
		"  - {path: /a, env: {QUEUETY_PHP: php}}":  "f, line 5: give QUEUETY_PHP as the key php",
		"  - {path: /a, notify: ftp://me:word@at}": "f, line 5: notify",
		"  - {php: php8.4}":                        "f, line 5: a site's path is",
		"  - www/a":                                "f, line 5: a site's path is",
		"  - /www/[a":                              "which is no pattern",
		"\t- /a":                                   "f: line 5: ",
		"---\nsites: []":                           "more than one document",
	} {
		if _, err := parse("f", clean+line); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "word") {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(clean)
	f.Add("defaults: &d {queue: [a, b]}\nsites:\n- &s {path: /a, env: {}}\n- *s\n")
	f.Fuzz(func(t *testing.T, text string) {
		plan, err := parse("f", text)
		if err != nil && !strings.HasPrefix(err.Error(), "f") {
			t.Errorf("%q does not name the file", err)
		}
		for _, e := range plan.Entries {
			if !strings.HasPrefix(e.Path, "/") {
				t.Errorf("%q is taken for a path", e.Path)
			}
		}
	})
}
