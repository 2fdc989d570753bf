package attention

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// poolOf began that long ago, and has been silent for the last part of that.
func poolOf(name, state string, age, silence time.Duration) operator.Machine {
	reading, _ := json.Marshal(map[string]any{"state": state, "reporting_s": 5, "uptime_s": (age - silence).Seconds()})
	return operator.Machine{
		Machine: name, Queues: "default", Reading: reading, SilentS: silence.Seconds(), QuietS: silence.Seconds(),
		Bulletin: operator.Bulletin{Lasts: true, Began: now.Add(-age), SilentAfterS: 17, Late: time.Hour},
	}
}

func TestASilentPoolNeedsAttentionUntilAnotherHasTakenItsPlace(t *testing.T) {
	killed, sibling := poolOf("killed", "ready", 3*time.Hour, time.Minute), poolOf("sibling", "ready", 2*time.Hour, 0)
	for name, c := range map[string]struct {
		pools []operator.Machine
		want  string
	}{
		"beside a sibling": {[]operator.Machine{killed, sibling}, "[silent_pool]"},
		"alone":            {[]operator.Machine{killed}, "[no_pool silent_pool]"},
		"restarted":        {[]operator.Machine{killed, poolOf("successor", "ready", 50*time.Second, 0)}, "[]"},
		"stopped":          {[]operator.Machine{poolOf("stopped", "stopped", time.Hour, time.Minute), sibling}, "[]"},
		"long ago":         {[]operator.Machine{poolOf("killed", "ready", 3*time.Hour, 61*time.Minute), sibling}, "[]"},
	} {
		review := &Review{Pools: c.pools, judgesSilence: true}
		review.addPools(now, operator.Scope{})
		kinds := []Kind{}
		for _, concern := range review.Concerns {
			kinds = append(kinds, concern.Kind)
		}
		if got := fmt.Sprint(kinds); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestTheStrictestRulesOfAllPoolsCount(t *testing.T) {
	strict, lax, replaced := poolOf("a", "ready", time.Hour, 0), poolOf("b", "ready", time.Minute, 0), poolOf("c", "stopped", 2*time.Hour, 2*time.Minute)
	strict.Bulletin.Late, replaced.Bulletin.Late = time.Minute, time.Second
	strict.Bulletin.Expect = []operator.Expectation{{Handler: "backup", Every: time.Hour}}
	lax.Bulletin.Expect = []operator.Expectation{{Handler: "backup", Every: 25 * time.Hour}}
	all := rulesOf([]operator.Machine{lax, strict, replaced})
	if all.late != time.Minute || len(all.expect) != 1 || all.expect[0].Every != time.Hour {
		t.Errorf("got %+v", all)
	}
}

func TestAHandlerIsExpectedWhereverItHasCompleted(t *testing.T) {
	run := func(site uint64, ago time.Duration) report.LastRun {
		return report.LastRun{Place: report.Place{SiteID: site}, Handler: "Backup", At: now.Add(-ago)}
	}
	for name, c := range map[string]struct {
		expectedFor time.Duration
		runs        []report.LastRun
		want        string
	}{
		"newly expected":  {time.Minute, nil, "[]"},
		"never completed": {2 * time.Hour, nil, "[0]"},
		"in time":         {2 * time.Hour, []report.LastRun{run(1, 3*time.Hour), run(1, time.Minute)}, "[]"},
		"on one of two":   {time.Minute, []report.LastRun{run(1, time.Minute), run(2, 2*time.Hour)}, "[2]"},
	} {
		sites := []uint64{}
		for _, concern := range broken(now, rules{expect: []operator.Expectation{{Handler: "backup", Every: time.Hour, Since: now.Add(-c.expectedFor)}}}, c.runs) {
			sites = append(sites, concern.SiteID)
		}
		if got := fmt.Sprint(sites); got != c.want {
			t.Errorf("%s: got the sites %s, want %s", name, got, c.want)
		}
	}
}
