//go:build wordpress || host

package e2e

import (
	"strings"
	"testing"
)

// This file has the part of the suite for all sources in which an operator is told, and steers.

func TestEverySourceTellsOfAFailureAndOfItsMending(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		chat := s.withChat()
		s.addQuick(task{name: "Иван", fails: true}, task{name: "good"})
		p := s.start()
		text := chat.expect("new failed probe")
		s.lacks(text, "Иван", "no stock")
		s.equal("the metric", p.metric(`attention{kind="failed"}`), 1)
		id := s.onlyID(s.fixture.failedStatus)
		s.contains(text, "queuety-pool inspect "+id+" --source="+s.name)
		s.contains(s.run("inspect", id), "Иван", "no stock")
		s.equal("found by its payload", s.listed("--payload=иван"), id)

		s.open("mended")
		s.run("retry", id, "--source="+s.name)
		s.await("its second run", func() bool { return s.timesNoted("past Иван") == 2 })
		chat.expect("new failed probe", "over failed probe")
		s.stopWhenSettled(p)
		s.equal("runs and failed jobs", []any{s.timesNoted("at Иван"), s.listed("--status=" + s.fixture.failedStatus)}, "[2 ]")
	})
}

func TestEverySourceTellsOfAnExpectedJobThatDoesNotRun(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		chat := s.withChat()
		first := s.start("--expect=Probe=1s")
		s.contains(chat.expect("new expect probe"), "probe must complete every 1s, and has not completed")
		s.addQuick(task{name: "good"})
		s.awaitCompletedOnce("good")
		first.stop()

		second := s.start("--expect=probe=1h")
		s.await("the end of that", func() bool { list, _ := chat.told(false); return strings.Contains(list, "over expect probe") })
		s.await("the metric", func() bool { return strings.Contains(second.get("/metrics"), `queuety_attention{kind="expect"} 0`) })
	})
}

func TestEverySourceIsPausedWholeOrByHandler(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		p := s.start("--workers=1")
		p.awaitIdle(1)
		for name, flag := range map[string]string{"one": "--handler= PRO*", "all": "--source=" + s.name} {
			s.contains(s.run("pause", flag), "Paused ")
			s.addQuick(task{name: name})
			s.contains(s.awaitReason(s.listed("--status=pending", "--handler=probe"), "paused"), "has been paused since")
			s.contains(s.run("flush"), "0 completed")
			s.expect(name, s.fixture.waiting, 0, 0)
			s.contains(s.run("resume", flag), "Resumed ")
			s.awaitCompletedOnce(name)
			s.awaitRows("0", s.fixture.countClaims)
		}
	})
}

func TestEverySourceRunsALaterJobNow(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		s.addQuick(task{name: "later", isLater: true})
		p := s.start()
		id := s.listed("--payload=later")
		s.awaitReason(id, "delayed")
		s.run("run", id, "--source="+s.name)
		s.awaitCompletedOnce("later")
		s.stopWhenSettled(p)
		_, _, code := s.try("", "run", id, "--source="+s.name)
		s.equal("the exit status of a second run", code, 1)
	})
}

func TestEverySourceSaysThatAJobWaitsForAWorkerOrAPool(t *testing.T) {
	onEverySource(t, func(s *sourceTest) {
		p := s.startBusy("--parallel=probe=2")
		id := s.listed("--payload=second")
		s.awaitReason(id, "workers_busy")
		p.killWhole()
		s.awaitReason(id, "no_pool")
	})
}
