package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/queuety-pool/queuety-pool/store"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// plan is what should become of a job.
type plan struct {
	status    string
	dependsOn uint64
	// at is no later than its dispatch.
	at time.Time
}

// mostWaiting pauses the load, so that the pools also get to shrink and the run to end.
const mostWaiting = 400

func (s *soak) load(random *rand.Rand, end time.Time) {
	for ; time.Now().Before(end); time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond) {
		if s.hasRoom() {
			s.burst(random)
		}
	}
}

func (s *soak) hasRoom() bool {
	waiting := s.countOnEachQueue(countWaiting)
	return waiting >= 0 && waiting < mostWaiting
}

// largestBurst leaves time for the PHP work, if there is any.
func (s *soak) largestBurst() int {
	if s.site != nil {
		return 60
	}
	return 160
}

// burst adds jobs in one transaction. Only a burst whose commit was answered is held to its plans.
func (s *soak) burst(random *rand.Rand) {
	began := time.Now()
	tx, err := s.db.Begin()
	if err != nil {
		return
	}
	defer func() { _ = tx.Rollback() }()
	plans := map[uint64]plan{}
	var parent uint64
	prefix := pick(random, s.queuePrefixes()...)
	size, invent := 1+random.IntN(s.largestBurst()), inventAny
	if s.expectsBundles && random.IntN(3) == 0 {
		size, invent = quickBurst, inventQuick
	}
	for range size {
		job, status := invent(random, prefix)
		if random.IntN(10) == 0 {
			job.DependsOn = parent
		}
		id, err := store.Dispatch(context.Background(), tx, prefix+"jobs", job)
		if err != nil {
			return
		}
		plans[id] = plan{status, job.DependsOn, began}
		if status == completed {
			parent = id
		}
	}
	if tx.Commit() == nil {
		maps.Copy(s.plans, plans)
	}
}

// quickBurst is enough for the pools to find out that a handler is quick, and to have work for every worker.
const quickBurst = 300

// inventQuick makes jobs to be bundled, of which a few turn out slow, fail or kill their worker.
func inventQuick(random *rand.Rand, _ string) (job store.Job, status string) {
	do := script.Script{Sleep: time.Duration(random.IntN(2)) * time.Millisecond}
	switch roll := random.IntN(600); {
	case roll < 2:
		do.Sleep = 120 * time.Millisecond
	case roll < 6:
		do.Fault, do.Faults = pick(random, "error", "panic", "kill", "exit"), 1
	}
	return store.Job{Handler: "tiny", Queue: "urgent", Priority: 3, MaxAttempts: 50, Payload: do.JSON()}, completed
}

// inventAny names a group after its site's tables, since each site has limits of its own.
func inventAny(random *rand.Rand, prefix string) (job store.Job, status string) {
	// The attempts are more than faults can use up, so a job that can complete must.
	job, status = store.Job{Handler: "go", Priority: random.IntN(4), MaxAttempts: 50}, completed
	do := script.Script{Sleep: time.Duration(random.IntN(20)) * time.Millisecond}
	switch roll := random.IntN(2000); {
	case roll < 1:
		job.Handler, job.MaxAttempts, do.Fault, status = "other", 1, "leak", buried
	case roll < 6:
		do.Sleep = lease + time.Duration(random.IntN(8000))*time.Millisecond // most outlast a claim that is not renewed
	case roll < 60:
		do.Sleep = time.Duration(200+random.IntN(1300)) * time.Millisecond
	case roll < 70:
		do.KeepMB = 20
	case roll < 90:
		job.MaxAttempts, do.Fault, status = 2, pick(random, "error", "error", "panic", "kill"), buried
	case roll < 110:
		do.Fault, do.Faults = pick(random, "kill", "exit"), 1
	case roll < 200:
		do.Fault, do.Faults = pick(random, "error", "panic"), 1+random.IntN(2)
	case roll < 500:
		job.GroupLimit = 1 + random.IntN(3)
		job.Group = fmt.Sprint(prefix, "group", job.GroupLimit)
		do.Group, do.Limit = job.Group, job.GroupLimit
	}
	if random.IntN(4) == 0 {
		job.Handler = pick(random, "exec", resident)
	}
	if random.IntN(10) == 0 {
		job.Queue = "urgent"
	}
	if random.IntN(15) == 0 {
		job.Delay = time.Duration(1+random.IntN(4)) * time.Second
	}
	job.Payload = do.JSON()
	return job, status
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
