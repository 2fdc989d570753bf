//go:build wordpress || host

package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file has the suite that every source passes. What differs between them is in sources_fixtures_test.go.

// sourceTest is one test on one source.
type sourceTest struct {
	*site
	name    string
	fixture sourceFixture
}

func onEverySource(t *testing.T, test func(*sourceTest)) {
	t.Parallel()
	for name, fixture := range sourceFixtures {
		t.Run(name, func(t *testing.T) {
			s := &sourceTest{site: fixture.setUp(t), name: name, fixture: fixture}
			s.with("QUEUETY_SOURCES="+name, "QUEUETY_REPORTING=100ms")
			test(s)
		})
	}
}

// addWaiting adds a job that runs until the test opens its gate.
func (s *sourceTest) addWaiting(name string) { s.fixture.add(s.site, task{name: name}) }

// addQuick adds jobs whose gates are open.
func (s *sourceTest) addQuick(tasks ...task) {
	for _, t := range tasks {
		s.open(t.name)
	}
	s.fixture.add(s.site, tasks...)
}

// startBusy starts a pool whose one worker runs the job "first", while the quick job "second" waits.
func (s *sourceTest) startBusy(words ...string) *pool {
	s.Helper()
	s.addWaiting("first")
	p := s.start(append(words, "--workers=1")...)
	s.awaitNote("at first")
	s.addQuick(task{name: "second"})
	return p
}

// outcome is a job's state, and how often it has begun and ended.
func (s *sourceTest) outcome(name string) string {
	return outcomeOf(s.fixture.state(s.site, name), s.timesNoted("at "+name), s.timesNoted("past "+name))
}

func outcomeOf(state string, begun, ended int) string {
	return fmt.Sprintf("%s, begun %d, ended %d", state, begun, ended)
}

func (s *sourceTest) expect(name, state string, begun, ended int) {
	s.Helper()
	s.equal("the job "+name, s.outcome(name), outcomeOf(state, begun, ended))
}

func (s *sourceTest) awaitCompletedOnce(name string) {
	s.Helper()
	testbed.Eventually(patience, func() bool { return s.outcome(name) == outcomeOf(s.fixture.completed, 1, 1) })
	s.expect(name, s.fixture.completed, 1, 1)
}

// stopWhenSettled waits until no claim is left while the pools still run, and stops them. No job can begin after that.
func (s *sourceTest) stopWhenSettled(pools ...*pool) {
	s.Helper()
	s.awaitRows("0", s.fixture.countClaims)
	for _, p := range pools {
		p.stop()
	}
	s.expectNoClaim()
}

func (s *sourceTest) expectNoClaim() {
	s.Helper()
	s.equal("claims", s.query(s.fixture.countClaims), 0)
}

// listedJob is a row of list, as JSON.
type listedJob struct {
	ID                      uint64
	Source, Handler, Status string
}

// idOf finds the job among those that list shows with that status, by what inspect shows of each.
func (s *sourceTest) idOf(status, text string) string {
	s.Helper()
	var listed []listedJob
	s.runJSON(&listed, "list", "--status="+status)
	for _, job := range listed {
		s.equal("a listed job", job.Source+" "+job.Status, s.name+" "+status)
		id := strconv.FormatUint(job.ID, 10)
		if strings.Contains(s.run("inspect", id), text) {
			return id
		}
	}
	s.Fatalf("none of the %s jobs %v shows %q", status, listed, text)
	return ""
}

// onlyID is that of the one job that list shows with that status.
func (s *sourceTest) onlyID(status string) string {
	s.Helper()
	ids := strings.Fields(s.listed("--status=" + status))
	s.equal("jobs that are "+status, len(ids), 1)
	return ids[0]
}

func TestEverySourceHasAFixture(t *testing.T) {
	q := newQueue(t)
	_, refusal, _ := q.try("", "--sources=none-such")
	offered := regexp.MustCompile(`any of (.*), with commas`).FindStringSubmatch(refusal)
	q.equal("whether the sources are named in "+refusal, offered != nil, true)
	known := regexp.MustCompile(`, | and `).Split(offered[1], -1)
	q.equal("the sources that have a fixture", slices.Sorted(maps.Keys(sourceFixtures)), slices.Sorted(slices.Values(known)))
}

func TestEverySourceRunsANewJobOnceAndCountsIt(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		p := s.start("--workers=1")
		p.awaitIdle(1)
		s.addQuick(task{name: "good"}, task{name: "bad", fails: true}, task{name: "fine"})
		p.awaitMetric("jobs_total", 3)
		count := func(outcome string) int {
			return p.metric(`jobs_total{outcome="` + outcome + `",` + s.fixture.labels + `}`)
		}
		s.equal("all, completed and buried", []int{p.metric("jobs_total"), count("completed"), count("buried")}, []int{3, 2, 1})
		s.stopWhenSettled(p)
		s.expect("good", s.fixture.completed, 1, 1)
		s.expect("fine", s.fixture.completed, 1, 1)
		s.expect("bad", s.fixture.failed, 1, 1)
	})
}

func TestEverySourceRunsNoJobTwiceAcrossPools(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		pools := []*pool{s.start("--workers=2"), s.start("--workers=2")}
		for _, p := range pools {
			p.awaitIdle(2)
		}
		tasks := make([]task, 60)
		for i := range tasks {
			tasks[i].name = fmt.Sprint("job", i)
		}
		s.addQuick(tasks...)
		for _, t := range tasks {
			s.awaitNote("past " + t.name)
		}
		s.stopWhenSettled(pools...)
		for _, t := range tasks {
			s.expect(t.name, s.fixture.completed, 1, 1)
		}
	})
}

func TestEverySourceFinishesItsJobAtTERMAndStartsNoOther(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		p := s.startBusy()
		p.Signal(syscall.SIGTERM)
		p.awaitReadiness("503 draining")
		s.open("first")
		p.awaitExit(0)
		s.expect("first", s.fixture.completed, 1, 1)
		s.expect("second", s.fixture.waiting, 0, 0)
		s.expectNoClaim()
	})
}

func TestEverySourceSettlesTheJobOfAKilledWorker(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		p := s.startBusy()
		s.kill(p.workers()[0], syscall.SIGKILL)
		s.expectRecoveryBy(p)
	})
}

func TestEverySourceSettlesTheJobOfAKilledPool(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		s.with("QUEUETY_LEASE=3s")
		s.startBusy().killWhole()
		s.equal("whether it has left a claim", s.query(s.fixture.countClaims) != "0", true)
		s.expectRecoveryBy(s.start("--workers=1"))
	})
}

func TestEverySourceHasTheJobOfAKilledPoolSettledByRecover(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		s.with("QUEUETY_LEASE=3s")
		s.startBusy().killWhole()
		s.await("its claim to expire", func() bool { return strings.Contains(s.run("recover"), "Recovered 1") })
		s.expectNoClaim()
		s.expectRecoveryBy(s.start("--workers=1"))
	})
}

// expectRecoveryBy follows startBusy and a kill. The gate of the first job stays shut until its first run is known to be over.
func (s *sourceTest) expectRecoveryBy(p *pool) {
	s.Helper()
	begun, ended := 1, 0
	if s.fixture.runsAgain {
		begun, ended = 2, 1
		s.await("a second run", func() bool { return s.timesNoted("at first") >= 2 })
	} else {
		s.await("the failure", func() bool { return s.listed("--status="+s.fixture.failedStatus) != "" })
	}
	s.open("first")
	s.awaitCompletedOnce("second")
	s.stopWhenSettled(p)
	s.expect("first", s.fixture.killed, begun, ended)
}

func TestEverySourceLosesNothingInAnOutage(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		proxy, err := testbed.NewProxy(s.db.Server.Address)
		s.must(err)
		s.Cleanup(proxy.Close)
		p := s.startBusy(s.fixture.connectAt(s.site, proxy.Address))
		proxy.SetDown(true)
		s.open("first")
		s.awaitNote("past first")
		s.addQuick(task{name: "third"})
		p.awaitMetric("database_errors_total", p.metric("database_errors_total")+2)
		s.expect("second", s.fixture.waiting, 0, 0)

		proxy.SetDown(false)
		s.awaitNote("past second")
		s.awaitNote("past third")
		s.stopWhenSettled(p)
		for _, name := range []string{"first", "second", "third"} {
			s.expect(name, s.fixture.completed, 1, 1)
		}
		s.equal("failed jobs", s.listed("--status="+s.fixture.failedStatus), "")
	})
}

func TestEverySourceIsFlushed(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		s.addQuick(task{name: "good"}, task{name: "bad", fails: true}, task{name: "fine"})
		s.contains(s.run("flush"), "2 completed")
		s.expect("good", s.fixture.completed, 1, 1)
		s.expect("fine", s.fixture.completed, 1, 1)
		s.expect("bad", s.fixture.failed, 1, 1)
		s.expectNoClaim()
	})
}

func TestEverySourceIsShownByStatusListAndInspect(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		s.addQuick(task{name: "bad", fails: true})
		s.run("flush")
		p := s.startBusy()

		var queues []map[string]any
		s.runJSON(&queues, "status")
		s.equal("queues", len(queues), 1)
		counts := queues[0]
		s.equal("source, claimable, processing and failed",
			[]any{counts["source"], counts["claimable"], counts["processing"], counts[s.fixture.failedStatus]}, []any{s.name, 1, 1, 1})
		s.await("the backlog in the metrics", func() bool { return p.metric("backlog_claimable{"+s.fixture.labels+"}") == 1 })

		s.contains(s.run("inspect", s.onlyID(s.fixture.failedStatus)), "no stock")
		s.contains(s.run("inspect", s.onlyID("processing"), "--format=json"), `"status": "processing"`, `"source": "`+s.name+`"`)
		s.idOf("pending", "second")
		s.refused(1, "4000000", "inspect", "4000000")
	})
}

func TestEverySourceCancelsAWaitingAndARunningJob(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		p := s.startBusy()
		s.run("cancel", s.idOf("pending", "second"), "--source="+s.name)
		s.expect("second", s.fixture.cancelledWaiting, 0, 0)
		s.run("cancel", s.onlyID("processing"), "--source="+s.name)
		s.expect("first", s.fixture.cancelledInRun, 1, 0)

		s.open("first")
		s.addQuick(task{name: "third"})
		s.awaitCompletedOnce("third")
		s.stopWhenSettled(p)
		s.expect("first", s.fixture.cancelledInRun, 1, 0)
		s.expect("second", s.fixture.cancelledWaiting, 0, 0)
	})
}
