package settings

import (
	"fmt"
	"strings"
	"testing"
)

func TestFallbacksGiveWayToWhatIsAskedFor(t *testing.T) {
	for variables, want := range map[string]string{
		"":                            "2 6 1m0s",
		"MAX_WORKERS=20":              "2 20 1m0s",
		"MAX_WORKERS=1":               "1 1 1m0s",
		"MIN_WORKERS=0":               "0 6 1m0s",
		"MIN_WORKERS=10":              "10 10 1m0s",
		"WORKERS=4":                   "4 4 1m0s",
		"ONCE=on":                     "1 1 1m0s",
		"DRAIN_TIMEOUT=5":             "2 6 5s",
		"MIN_WORKERS=3 MAX_WORKERS=2": "the variable QUEUETY_MIN_WORKERS is 3, above the variable QUEUETY_MAX_WORKERS, which is 2",
	} {
		given := map[string]string{}
		for variable := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(variable, "=")
			given[name] = value
		}
		inputs := fromVariables(given)
		inputs.Fallbacks = []string{"min-workers=2", "max-workers=6", "drain-timeout=60s"}
		s, err := Load(inputs)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(s.MinWorkers, s.MaxWorkers, s.DrainTimeout)
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", variables, got, want)
		}
	}
}

func TestABadFallbackIsRefusedByName(t *testing.T) {
	for fallbacks, want := range map[string]string{
		"max-workers":                 `--default names "max-workers": want a flag`,
		"dsn=user:secret@/name":       `--default cannot give dsn, which is secret`,
		"path=/srv":                   `--default names "path": want a flag`,
		"max-worker=3":                `--default names "max-worker"; did you mean max-workers?`,
		"max-workers=many":            `--default=max-workers is "many"`,
		"min-workers=3 max-workers=2": "--default=min-workers is 3, above --default=max-workers",
	} {
		inputs := fromVariables(nil)
		inputs.Fallbacks = strings.Fields(fallbacks)
		if _, err := Load(inputs); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", fallbacks, err, want)
		}
	}
}

func TestFallbacksMayComeFromAVariableWhichTheirFlagOutranks(t *testing.T) {
	for flags, want := range map[string]string{"": "2 6 cron", "sources=actions": "2 6 actions", "workers=3": "3 3 cron", "max-workers=1": "1 1 cron"} {
		inputs := fromVariables(map[string]string{"DEFAULT": " min-workers=2\r\n max-workers=6\tsources=cron "})
		inputs.Fallbacks = strings.Fields(flags)
		s, err := Load(inputs)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(s.MinWorkers, s.MaxWorkers, " ", strings.Join(s.Sources.Names(), ",")); got != want {
			t.Errorf("%q: got %s, want %s", flags, got, want)
		}
	}
	if _, err := Load(fromVariables(map[string]string{"DEFAULT": "workers"})); !strings.HasPrefix(fmt.Sprint(err), `the variable QUEUETY_DEFAULT names "workers"`) {
		t.Errorf("got %v", err)
	}
}
