package hosted

import (
	"strings"
	"testing"
)

func TestEachCheckCanFail(t *testing.T) {
	const clean = "begin a 7 1 10\nbegin b 7 1 10\nbegin c 7 1 10\nbegin d 7 2 10\nend a 7 1 11\nend b 7 1 11\nend c 7 1 11\nend d 7 2 11\n"
	for want, ledger := range map[string]string{
		"":                                  clean,
		"no job is lost or cut off":         strings.Replace(clean, "end b 7 1 11\n", "", 1),
		"no job runs twice":                 clean + "begin a 7 1 12\nend a 7 1 13\n",
		"no job starts early":               strings.Replace(clean, "a 7 1 10", "a 7 1 9.9", 1),
		"each job runs as its site's owner": strings.ReplaceAll(clean, "a 7", "a 0"),
		"no more jobs run than there are workers": strings.ReplaceAll(clean, "d 7 2", "d 7 1"),
	} {
		r := Record{jobs: map[string]job{"a": {7, 10}, "b": {7, 10}, "c": {7, 10}, "d": {7, 10}}}
		r.read(ledger)
		var failed string
		for name, breaches := range r.Checks() {
			if len(breaches) > 0 {
				failed += name
			}
		}
		if failed != want {
			t.Errorf("got %q, want %q", failed, want)
		}
	}
}
