package php

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

func TestBootInASlowSpellDoesNotStretchItsProcess(t *testing.T) {
	const quick, slow = 80 * time.Millisecond, 30 * time.Second
	for name, test := range map[string]struct {
		boots   []time.Duration
		mostUse time.Duration
	}{
		"after quick ones": {[]time.Duration{quick, quick, slow}, 2 * time.Second},
		"the first":        {[]time.Duration{slow}, 5 * time.Second},
	} {
		s, now := NewSuccession(Config{}, sites.PerJob), time.Now()
		for _, took := range test.boots {
			s.current = &booted{process: &Process{Boot: Boot{Took: took, Unhindered: took}, firstUsedAt: now}}
			s.noteBoot()
		}
		if use, idle := useAfter(s.bootCost()), s.IdleUntil().Sub(now); max(use, idle) > test.mostUse {
			t.Errorf("%s: it takes jobs for %s, or waits for them for %s", name, use, idle)
		}
		if s.IsQuick(test.mostUse) {
			t.Errorf("%s: a job of %s shares a process", name, test.mostUse)
		}
	}
}

// machine boots processes that run nothing, and keeps count of them.
type machine struct {
	t        *testing.T
	bootTime time.Duration

	mu          sync.Mutex
	siteIsDown  bool
	all         []*fakeProcess
	alive, most int
}

type fakeProcess struct {
	*Process
	machine *machine
	config  Config
	isDead  bool
}

func (m *machine) succession(isolation sites.Isolation) *Succession {
	s := NewSuccession(Config{Log: slog.New(slog.DiscardHandler)}, isolation)
	s.boot = m.boot
	return s
}

func (m *machine) count(change int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.alive += change
	m.most = max(m.most, m.alive)
}

func (m *machine) boot(ctx context.Context, config Config) (*booted, error) {
	began := time.Now()
	m.count(1)
	select {
	case <-ctx.Done():
	case <-time.After(m.bootTime):
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() != nil || m.siteIsDown {
		m.alive--
		return nil, &BootError{Message: "the site has not loaded"}
	}
	p := &fakeProcess{Process: &Process{Boot: Boot{Began: began, Took: m.bootTime, Unhindered: m.bootTime}, log: config.Log}, machine: m, config: config}
	m.all = append(m.all, p)
	return &booted{life: p, process: p.Process}, nil
}

func (m *machine) takeSiteDown(isDown bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.siteIsDown = isDown
}

func (p *fakeProcess) Usable() bool { return !p.isDead && !p.ended && p.condition.Spoiled == "" }

func (p *fakeProcess) Close() { p.Shutdown(context.Background()) }

func (p *fakeProcess) Shutdown(context.Context) bool {
	if p.ended {
		p.machine.t.Error("a process is ended twice")
	}
	p.ended = true
	p.machine.count(-1)
	return false
}

// processForJob gets one as a child does, or nil if the site does not load.
func processForJob(s *Succession) *fakeProcess {
	if s.IsDue() {
		s.EndCurrent(context.Background())
	}
	if _, err := s.Process(context.Background()); err != nil {
		return nil
	}
	return s.current.life.(*fakeProcess)
}

func (p *fakeProcess) runJob(s *Succession, length time.Duration) {
	s.BootAhead(length)
	p.firstUsedAt, p.jobsRun = cmp.Or(p.firstUsedAt, time.Now()), p.jobsRun+1
	time.Sleep(length)
}

func TestJobGetsOnlyAProcessThatIsFitForIt(t *testing.T) {
	for seed := range uint64(150) {
		synctest.Test(t, func(t *testing.T) {
			random, isolation := rand.New(rand.NewPCG(seed, 0)), []sites.Isolation{sites.Auto, sites.PerJob, sites.PerWorker}[seed%3]
			m := &machine{t: t, bootTime: time.Duration(10+random.IntN(300)) * time.Millisecond}
			s := m.succession(isolation)
			s.Frugal = random.IntN(3) == 0
			var adapter Adapter
			var site jobs.Site
			var changedAt time.Time
			for range 100 {
				m.takeSiteDown(random.IntN(20) == 0)
				switch random.IntN(12) {
				case 0:
					adapter = Adapter{Class: fmt.Sprint(random.IntN(2))}
					s.Use(adapter)
				case 1:
					site = jobs.Site{ID: 1 + random.Uint64N(2)}
					s.MoveTo(site, slog.New(slog.DiscardHandler))
				case 2:
					changedAt = time.Now()
					s.Outdate()
				case 3:
					time.Sleep(time.Duration(random.IntN(100)) * time.Second)
				}
				p := processForJob(s)
				if p == nil {
					continue
				}
				isFresh := !p.Boot.Began.Before(changedAt) && p.condition.Altered == "" && time.Since(p.Boot.Began) <= longestIdle+m.bootTime
				switch {
				case !p.Usable(), p.config.Adapter != adapter, p.config.Site.Blog != site.ID:
					t.Fatalf("seed %d: the process is dead, or of another source or site", seed)
				case isolation.Renews() && !isFresh:
					t.Fatalf("seed %d: the process is older than a change, has been altered, or has waited too long", seed)
				case isolation == sites.PerJob && p.jobsRun > 0:
					t.Fatalf("seed %d: a second job shares the process", seed)
				}
				p.runJob(s, time.Duration(1+random.IntN(500))*time.Millisecond)
				p.isDead = random.IntN(15) == 0
				if random.IntN(15) == 0 {
					p.condition.Altered = "the job has left something"
				}
			}
			s.EndCurrent(t.Context())
			s.DiscardNext()
			allowed := 2
			if s.Frugal || !isolation.Renews() {
				allowed = 1
			}
			if m.alive != 0 || m.most > allowed {
				t.Errorf("seed %d: %d processes are left, and there have been %d at once", seed, m.alive, m.most)
			}
		})
	}
}

func TestHowManyProcessesAMinuteOfQuickJobsTakes(t *testing.T) {
	const job = 10 * time.Millisecond
	for name, test := range map[string]struct {
		isolation sites.Isolation
		bootTime  time.Duration
		want      int
	}{
		"one a second":                         {sites.Auto, 50 * time.Millisecond, 60},
		"so few that boots are a tenth of it":  {sites.Auto, 400 * time.Millisecond, 15},
		"one, where the worker keeps the same": {sites.PerWorker, 50 * time.Millisecond, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := &machine{t: t, bootTime: test.bootTime}
			s := m.succession(test.isolation)
			processForJob(s)
			began, used := time.Now(), map[*fakeProcess]bool{}
			for range time.Minute / job {
				p := processForJob(s)
				used[p] = true
				p.runJob(s, job)
			}
			if took := time.Since(began); len(used) != test.want || took != time.Minute {
				t.Errorf("%s: they take %d, and wait %s for boots", name, len(used), took-time.Minute)
			}
			s.DiscardNext()
		})
	}
}

func TestBootThatOutlastsOurPatienceIsLeftToFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &machine{t: t, bootTime: 20 * time.Second}
		s, began := m.succession(sites.Auto), time.Now()
		if err := s.BootWithin(t.Context(), time.Second); !IsBootError(err) || time.Since(began) != time.Second {
			t.Errorf("it returns %v after %s", err, time.Since(began))
		}
		time.Sleep(m.bootTime)
		synctest.Wait()
		if len(m.all) != 1 || m.alive != 0 || s.HasProcess() {
			t.Errorf("%d boots have finished, and %d processes are left", len(m.all), m.alive)
		}
	})
}

func TestBacklogOfActionsKeepsAProcessLongerThanOtherJobsDo(t *testing.T) {
	for name, test := range map[string]struct {
		doingCron bool
		boot, use time.Duration
	}{
		"Queuety's jobs":             {false, 50 * time.Millisecond, time.Second},
		"actions":                    {true, 50 * time.Millisecond, 5 * time.Second},
		"actions, with a slow start": {true, 400 * time.Millisecond, 15 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := (&machine{t: t, bootTime: test.boot}).succession(sites.Auto)
			s.Frugal = true
			s.Use(Adapter{DoingCron: test.doingCron})
			process, began := processForJob(s), time.Now()
			for !s.IsDue() {
				process.runJob(s, 10*time.Millisecond)
			}
			if use := time.Since(began); use != test.use {
				t.Errorf("%s: a process takes them for %s, want %s", name, use, test.use)
			}
			if idle, want := s.IdleUntil().Sub(began), useAfter(test.boot); idle != want {
				t.Errorf("%s: without jobs it ends after %s, want %s", name, idle, want)
			}
		})
	}
}
