package pool

import (
	"testing"
	"time"
)

func TestWearSaysWhenAChildIsSpentAndWhenItNearlyIs(t *testing.T) {
	for name, test := range map[string]struct {
		jobsRun       int
		usedMB        int64
		pace          time.Duration
		spent, nearly exitReason
	}{
		"new":                            {jobsRun: 1, usedMB: 48, pace: time.Second},
		"at its quota":                   {jobsRun: 100, usedMB: 48, pace: time.Second, spent: reasonMaxJobs, nearly: reasonMaxJobs},
		"at its memory":                  {jobsRun: 1, usedMB: 128, pace: time.Second, spent: reasonMaxMemory, nearly: reasonMaxMemory},
		"with one slow job left":         {jobsRun: 99, usedMB: 48, pace: time.Hour, nearly: reasonMaxJobs},
		"a boot and a half from its end": {jobsRun: 85, usedMB: 48, pace: 100 * time.Millisecond},
		"less than that":                 {jobsRun: 86, usedMB: 48, pace: 100 * time.Millisecond, nearly: reasonMaxJobs},
		"quick, in its first half":       {jobsRun: 49, usedMB: 48, pace: time.Millisecond},
		"quick, in its second":           {jobsRun: 50, usedMB: 48, pace: time.Millisecond, nearly: reasonMaxJobs},
		"short of the last eighth":       {jobsRun: 1, usedMB: 117, pace: time.Second},
		"in the last eighth":             {jobsRun: 1, usedMB: 118, pace: time.Second, nearly: reasonMaxMemory},
	} {
		w := wear{
			jobsRun: test.jobsRun, quota: 100, used: test.usedMB * mb, fresh: 48 * mb, limit: 128 * mb,
			served: time.Duration(test.jobsRun) * test.pace, bootTime: time.Second,
		}
		if w.spent() != test.spent || w.nearlySpent() != test.nearly {
			t.Errorf("%s: spent is %q and nearly spent %q, want %q and %q", name, w.spent(), w.nearlySpent(), test.spent, test.nearly)
		}
	}
}
