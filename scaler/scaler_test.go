package scaler

import (
	"math/rand/v2"
	"testing"
	"time"
)

var epoch = time.Unix(1e9, 0)

func TestSizeFollowsDemand(t *testing.T) {
	policy, past := Policy{Min: 2, Max: 6, IdleGrace: 15 * time.Second}, &History{}
	for _, step := range []struct {
		second int
		demand Demand
		want   Decision
	}{
		{0, Demand{Known: true}, Decision{2, "at minimum"}},
		{1, Demand{Running: 2, Startable: 1, Known: true}, Decision{3, "demand"}},
		{2, Demand{Running: 3, Startable: 500, Known: true}, Decision{6, "at maximum"}},
		{10, Demand{Running: 4, Known: true}, Decision{6, "idle grace"}},
		{17, Demand{Known: true}, Decision{4, "idle grace"}},
		{100, Demand{}, Decision{4, "backlog unknown"}},
		{101, Demand{Known: true}, Decision{4, "idle grace"}},
		{115, Demand{Known: true}, Decision{2, "at minimum"}},
	} {
		if got := policy.Decide(epoch.Add(time.Duration(step.second)*time.Second), step.demand, past); got != step.want {
			t.Errorf("second %d: got %v, want %v", step.second, got, step.want)
		}
	}
}

func TestSizeIsTheHighestDemandWithinTheGrace(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		policy := Policy{Min: random.IntN(4), IdleGrace: time.Duration(1+random.IntN(20)) * time.Second}
		policy.Max = policy.Min + random.IntN(10)
		past, now, size := &History{}, epoch, policy.Min
		asked := map[time.Time]int{}
		for step := range 300 {
			now = now.Add(time.Duration(1+random.IntN(4000)) * time.Millisecond)
			demand := Demand{Running: random.IntN(size + 1), Startable: max(random.IntN(40)-30, 0), Known: random.IntN(8) > 0}
			if asked[now] = demand.Running + demand.Startable; !demand.Known {
				asked[now] = size
			}
			want := policy.Min
			for at, workers := range asked {
				if now.Sub(at) < policy.IdleGrace {
					want = max(want, min(workers, policy.Max))
				}
			}
			if size = policy.Decide(now, demand, past).Size; size != want {
				t.Fatalf("seed %d, step %d: %+v on %+v gave %d, want %d", seed, step, policy, demand, size, want)
			}
		}
	}
}

func TestShortfall(t *testing.T) {
	for name, test := range map[string]struct {
		headroom int64
		children []int64
		want     int64
	}{
		"the first child always starts":                      {0, nil, 0},
		"up to the minimum, its own size beside the reserve": {42, []int64{20}, 0},
		"but not less":                                   {40, []int64{20}, 2},
		"nor while another is still starting":            {42, []int64{0}, 10},
		"past it, others' growth is set aside":           {291, []int64{20, 20}, 1},
		"with room for all of that":                      {292, []int64{20, 20}, 0},
		"a child over its share gives no other any room": {211, []int64{500, 20}, 1},
	} {
		memory := Memory{Headroom: test.headroom, Reserve: 32, Share: 100, Fresh: 10, Children: test.children}
		if got := (Policy{Min: 2, Max: 6}).Shortfall(memory); got != test.want {
			t.Errorf("%s: short by %d, want %d", name, got, test.want)
		}
	}
}

func TestOneReadingAdmitsOnlyChildrenThatAllFit(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := Memory{Headroom: random.Int64N(4000), Reserve: random.Int64N(64), Share: 50 + random.Int64N(200), Fresh: 10, Children: []int64{30}}
		for (Policy{Min: 1}).Shortfall(m) == 0 {
			m.Children = append(m.Children, 0)
		}
		if want := max((m.Headroom+30-m.Reserve)/m.Share, 1); int64(len(m.Children)) != want {
			t.Fatalf("seed %d: %+v has %d children, want %d", seed, m, len(m.Children), want)
		}
	}
}
