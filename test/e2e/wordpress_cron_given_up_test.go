//go:build wordpress || host

package e2e

import "testing"

func TestWordPressCronEventThatFailsInAnOperatorsWordsHasFailed(t *testing.T) {
	s := newPlainSite(t)
	s.php(event("probe_1", `throw new \Exception('Cancelled by an operator');`) + event("probe_2", `gate('never');`))
	p := s.start("--workers=2")
	s.awaitNote("at never")
	s.run("cancel", s.listed("--handler=probe_2"), "--source=cron")
	s.await("both to end", func() bool { return p.metric("jobs_total") == 2 })
	s.equal("failed and cancelled", []int{p.metric(`jobs_total{outcome="buried"`), p.metric(`jobs_total{outcome="cancelled"`)}, "[1 1]")
	p.stop()
	s.equal("failures in stats", []int64{s.stats()["probe_1"].Failed, s.stats()["probe_2"].Failed}, "[1 0]")
}
