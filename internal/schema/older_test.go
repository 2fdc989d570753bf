package schema

import (
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/database"
)

func TestOlderPoolIsLiveUntilItStopsOrMissesThreeWrites(t *testing.T) {
	const firstRelease, later = `{"workers_idle":1}`, `{"state":"ready","reporting_s":60}`
	for _, c := range []struct {
		reading string
		silentS float64
		want    bool
	}{
		{firstRelease, 17, true},
		{firstRelease, 18, false},
		{`{"workers_idle":0,"workers_busy":0,"memory_source":"host"}`, 0, true}, // it has shrunk to nothing
		{`{"workers_idle":0,"workers_busy":0}`, 0, false},
		{later, 182, true},
		{later, 183, false},
		{later, -3600, false},
		{`{"state":"draining","workers_busy":1}`, 0, true},
		{`{"state":"draining"}`, 0, false},
		{`{"state":"stopped"}`, 0, false},
	} {
		r := parseReading([]byte(c.reading))
		if got := r.isLive(c.silentS); got != c.want {
			t.Errorf("%s, silent for %v s: live is %v", c.reading, c.silentS, got)
		}
	}
}

func TestPrefixOfTheMainSite(t *testing.T) {
	for own, want := range map[string]string{
		"wp_queuety_pool_":         "wp_queuety_pool_",
		"wp_12_queuety_pool_":      "wp_queuety_pool_",
		"wp12_queuety_pool_":       "wp12_queuety_pool_",
		"wp_2024_7_queuety_pool_":  "wp_2024_queuety_pool_",
		"a_1_shop_7_queuety_pool_": "a_1_shop_queuety_pool_",
	} {
		if got, _ := (database.Tables{PoolPrefix: own}).InNetwork(); got != want {
			t.Errorf("%s: got %s, want %s", own, got, want)
		}
	}
}
