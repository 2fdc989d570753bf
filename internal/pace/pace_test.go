package pace

import (
	"slices"
	"testing"
	"time"
)

func TestCostIsBelievedAsItLasts(t *testing.T) {
	for name, test := range map[string]struct{ tookMS, wantMS []time.Duration }{
		"steady":                    {[]time.Duration{80, 90, 80}, []time.Duration{80, 90, 80}},
		"a slow spell":              {[]time.Duration{2, 1500, 1500, 1500, 2}, []time.Duration{2, 4, 8, 16, 2}},
		"costly from the start":     {[]time.Duration{500, 500, 500, 500}, []time.Duration{100, 200, 400, 500}},
		"costly after next to none": {[]time.Duration{-3, 5, 5, 5, 5}, []time.Duration{0, 1, 2, 4, 5}},
	} {
		cost := Cost{First: 100 * time.Millisecond}
		var gotMS []time.Duration
		for _, took := range test.tookMS {
			cost.Note(took * time.Millisecond)
			gotMS = append(gotMS, cost.Believed()/time.Millisecond)
		}
		if !slices.Equal(gotMS, test.wantMS) {
			t.Errorf("%s: got %d, want %d", name, gotMS, test.wantMS)
		}
	}
}
