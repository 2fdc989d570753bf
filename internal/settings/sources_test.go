package settings

import (
	"fmt"
	"strings"
	"testing"
)

func TestSourcesAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"queuety":                 "[queuety] true",
		"Cron , ACTIONS,,cron\r,": "[actions cron] false",
		"cron\r\nqueuety":         "[queuety cron] true",
		"ALL":                     "[queuety actions cron] false",
		"queuety,all":             "[queuety actions cron] false",
	} {
		choice, err := ParseSources(text)
		if got := fmt.Sprint(choice.Names(), " ", choice.NeedsQueuety()); err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{",", "wp-cron", "actions cron"} {
		if _, err := ParseSources(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestNarrowestRuleApplies(t *testing.T) {
	rules, err := parseParallel(" *=1, Group : Mail = 2,wc_*=3,wc_*_async=4,\r\nwc_send=5,group:m*=6,a*b=7,")
	if err != nil {
		t.Fatal(err)
	}
	for job, want := range map[[2]string]int{
		{"other", ""}: 1, {"other", "MAIL"}: 2, {"wc_x", "mail"}: 2, {"WC_x", ""}: 3, {"wc_x_async", "more"}: 4,
		{"wc_async", ""}: 3, {"wc_send", "mail"}: 5, {"other", "more"}: 6, {"a=b", ""}: 7,
	} {
		if rule, _ := rules.For(job[0], job[1]); rule.Value != want {
			t.Errorf("%q: got the rule %v, want that of %d", job, rule, want)
		}
	}
}

func TestBadRuleIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		"mail":                            "is not a name, =, and a value",
		"a=2;b=3":                         "is not a name",
		"a=2 b=3":                         "is not a name",
		"=4":                              "is not a name",
		"group:=4":                        "is not a name",
		"mail=0":                          "for mail",
		"mail=2,MAIL=3":                   "twice",
		strings.Repeat("x", 192) + "=2":   "at most 191 bytes",
		strings.Repeat("x=1,", 1_000_000): "at most 64",
	} {
		if _, err := parseParallel(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.30q: got %v, want %q", text, err, cause)
		}
	}
}
