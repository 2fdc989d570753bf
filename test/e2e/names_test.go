package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestNamesAreEqualWhereTheServerTakesThemForEqual(t *testing.T) {
	t.Parallel()
	names := append(testbed.BasicCharacters(), "😀", "🍣", "\U0010FFFF", "Straße", "STRASSE", "cafe\u0301", "café", "ﬁn", "fin", "Æ", "ae")
	var keys []string
	for i := range names {
		names[i] += "." // so that no character is a trailing space
		keys = append(keys, jobs.Fold(names[i]))
	}
	weights, err := server.Weights(append(names, keys...))
	if err != nil {
		t.Fatal(err)
	}
	keyOf := map[string]string{}
	for i, name := range names {
		weight, keysWeight := weights[i], weights[len(names)+i]
		if keysWeight != weight {
			t.Errorf("the server does not take %+q for %+q", keys[i], name)
		}
		if key, met := keyOf[weight]; met && key != keys[i] {
			t.Errorf("%+q has the key %+q, and an equal name has %+q", name, keys[i], key)
		}
		keyOf[weight] = keys[i]
	}
	for _, padded := range []string{"a  ", "a\u00a0", "a \u200b", "a\t", " a"} {
		var equal bool
		if err := server.Admin.QueryRow("SELECT ? = 'a' COLLATE utf8mb4_unicode_ci", padded).Scan(&equal); err != nil {
			t.Fatal(err)
		}
		if equal != (jobs.Fold(padded) == "a") {
			t.Errorf("%+q has the key %+q, and the server's answer is %v", padded, jobs.Fold(padded), equal)
		}
	}
}

func TestBudgetsStatusAndMetricsKnowEverySpellingOfAName(t *testing.T) {
	q := newQueue(t)
	q.with("QUEUETY_RESOURCE_QUEUE_COST_BUDGETS=cafe=1", "QUEUETY_RESOURCE_GROUP_COST_BUDGETS=Straße=1", "QUEUETY_QUEUE=cafe,default")
	const brief = 30 * time.Millisecond
	for range 3 {
		for _, queue := range []string{"café", "CAFÈ", "ｃａｆｅ"} {
			q.add(job{Queue: queue}, do{Group: "queue", Limit: 1, Sleep: brief})
		}
		for _, group := range []string{"strasse", "STRAßE"} {
			q.add(job{Group: group}, do{Group: "group", Limit: 1, Sleep: brief})
		}
	}
	q.equal("lines of status", strings.Count(q.run("status", "--format=csv"), "\n"), 3)
	p := q.start("--workers=4")
	q.awaitEmpty()
	p.awaitMetric("jobs_total", 15)
	q.lacks(p.get("/metrics"), "(other)")
}

func TestBudgetWithAnAccentIsKept(t *testing.T) {
	q := newQueue(t)
	q.with("QUEUETY_RESOURCE_QUEUE_COST_BUDGETS=Café=1", "QUEUETY_QUEUE=café")
	q.add(job{Queue: "café"}, do{})
	q.run("flush")
	q.equal("the limits that its claim locked", q.query("SELECT kind, name FROM {pool_limits}"), "queue café")
}
