package php

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

const (
	// shortestUse is how long a process takes jobs from its first, unless bootsPerUse boots take longer.
	// Booting thus costs a tenth of the work at most.
	shortestUse = time.Second
	bootsPerUse = 10
	// A backlog of actions or events has a process for bootsPerBacklog boots, up to half of what their own runners take. Their
	// first webhook or mail sets up as much again as the boot, and nothing that they leave for shutdown is expected soon.
	bootsPerBacklog, longestBacklogUse = 100, 15 * time.Second
	// firstBootCost is the most that is believed of a worker's first boot.
	firstBootCost = 500 * time.Millisecond
	// crowdingWeight is how often a boot's wait for a CPU counts towards its length.
	crowdingWeight = 4
	// longestIdle is how long a process may wait for its first job. What it has read while booting grows stale.
	longestIdle = time.Minute
	// briefIdle is that where it is of little use: new actions and events need a newer one, and in a network nobody watches each site's plugins.
	briefIdle = 5 * time.Second
)

func useAfter(boot time.Duration) time.Duration { return max(shortestUse, bootsPerUse*boot) }

// Succession is a worker's PHP processes, one after another. It says when the current one is due to end, and boots
// the next ahead of need. One goroutine uses it.
type Succession struct {
	config    Config
	boot      booter
	isolation sites.Isolation
	// Frugal says that there is no room for two processes at once.
	Frugal bool

	current *booted
	next    *bootAhead
	// unhindered is what a boot takes on an idle machine, as far as that is believed, and quickestBoot the least that this has been.
	unhindered   pace.Cost
	quickestBoot time.Duration
	// outdatedAt is when the site last changed, as far as we have been told.
	outdatedAt time.Time
}

// NewSuccession starts no process.
func NewSuccession(config Config, isolation sites.Isolation) *Succession {
	config.outlastsJobs = !isolation.Renews()
	return &Succession{config: config, boot: boot, isolation: isolation, unhindered: pace.Cost{First: firstBootCost}}
}

// Renews reports whether processes are replaced as the worker goes.
func (s *Succession) Renews() bool { return s.isolation.Renews() }

// Adapter is the one that processes are booted with.
func (s *Succession) Adapter() Adapter { return s.config.Adapter }

// Use changes that. A process that has another is then due, under any isolation.
func (s *Succession) Use(adapter Adapter) {
	if adapter != s.config.Adapter {
		s.config.Adapter = adapter
		s.DiscardNext()
		s.Spoil("the next job is of another source")
	}
}

// MoveTo has the next processes boot for that site of the network. A process of another is then due, under any isolation.
func (s *Succession) MoveTo(site jobs.Site, log *slog.Logger) {
	if site.ID == s.config.Site.Blog && site.URL == s.config.Site.URL {
		return
	}
	s.DiscardNext()
	s.Spoil("the next job is of another site")
	s.config.Site, s.config.Log = s.config.Site.InNetwork(site), log
	s.quickestBoot = 0
}

// Outdate says that the processes which have begun to boot by now are to get no more jobs.
func (s *Succession) Outdate() { s.OutdateBefore(time.Now()) }

// OutdateBefore says that of those which began before then.
func (s *Succession) OutdateBefore(then time.Time) {
	if s.Renews() && then.After(s.outdatedAt) {
		s.outdatedAt = then
	}
}

// Current is the process if it is usable, else nil.
func (s *Succession) Current() *Process {
	if s.current != nil && s.current.Usable() {
		return s.current.process
	}
	return nil
}

// HasProcess reports whether there is a current process, usable or not, that is yet to be ended.
func (s *Succession) HasProcess() bool { return s.current != nil }

// TakeUpNext follows EndCurrent, where no process is wanted but one that has been booted ahead.
func (s *Succession) TakeUpNext(ctx context.Context) {
	s.current = s.takeNext(ctx)
	if s.current != nil {
		s.noteBoot()
	}
}

// Process returns a usable process: the current one, else the next. One that is of no more use gets BriefShutdown.
func (s *Succession) Process(ctx context.Context) (*Process, error) {
	if current := s.Current(); current != nil {
		return current, nil
	}
	if s.current != nil {
		s.current.Close()
	}
	s.current = s.takeNext(ctx)
	if s.current == nil {
		fresh, err := s.boot(ctx, s.config)
		if err != nil {
			return nil, err
		}
		s.current = fresh
	}
	s.noteBoot()
	return s.current.process, nil
}

// noteBoot keeps a boot that has waited for a slow database from holding back its process's shutdown work ten times as long.
func (s *Succession) noteBoot() {
	s.unhindered.Note(s.current.process.Boot.Unhindered)
	believed := s.unhindered.Believed()
	if s.quickestBoot == 0 || believed < s.quickestBoot {
		s.quickestBoot = believed
	}
}

// BootWithin is Process for a worker that other sites are waiting for. A boot that takes longer than patience is left to
// finish by itself, since a plugin may be migrating its tables. Zero is no limit.
func (s *Succession) BootWithin(ctx context.Context, patience time.Duration) error {
	if patience > 0 && s.Current() == nil {
		next := s.next
		s.next = nil
		if next == nil {
			next = s.boot.after(0, s.config)
		}
		if err := next.awaitWithin(ctx, patience); err != nil {
			return err
		}
		s.next = next
	}
	_, err := s.Process(ctx)
	return err
}

// takeNext returns the process that was booted ahead, if there is one that is still good.
func (s *Succession) takeNext(ctx context.Context) *booted {
	if s.next == nil {
		return nil
	}
	next := s.next.await(ctx)
	s.next = nil
	if next != nil && (!next.Usable() || s.isStale(next) || next.filesHaveChanged()) {
		next.Close()
		return nil
	}
	return next
}

func (s *Succession) isStale(b *booted) bool {
	return b.process.Boot.Began.Before(s.outdatedAt) || time.Since(b.process.Boot.Began) > s.longestIdle()+b.process.Boot.Took
}

func (s *Succession) longestIdle() time.Duration {
	if s.config.Site.Blog != 0 {
		return briefIdle
	}
	return longestIdle
}

// BootAhead has the next process ready by the time that a job of that length has run.
func (s *Succession) BootAhead(jobLength time.Duration) {
	if !s.Renews() || s.Frugal || s.current == nil {
		return
	}
	wait := jobLength - 2*s.current.process.Boot.Took
	if s.next == nil {
		s.next = s.boot.after(wait, s.config)
	} else if wait <= 0 {
		s.next.hurry()
	}
}

// IsQuick reports whether a job of that length may share a process.
func (s *Succession) IsQuick(jobLength time.Duration) bool {
	return s.current != nil && jobLength < bootsPerUse*(s.unhindered.Believed()+s.waitForCPU())
}

// bootCost is the length of the current process's boot, and more if that had to wait for a CPU. A boot gets a larger
// share of a crowded machine than jobs do, which wait for the database too, so it would take more than its tenth.
func (s *Succession) bootCost() time.Duration {
	return s.unhindered.Believed() + crowdingWeight*s.waitForCPU()
}

func (s *Succession) waitForCPU() time.Duration {
	return s.current.process.Boot.Took - s.current.process.Boot.Unhindered
}

// IsUsed reports whether the current process has worked for a job.
func (s *Succession) IsUsed() bool { return s.current != nil && s.current.process.jobsRun > 0 }

// IsSpent reports whether the jobs so far have left no process that another job may use.
func (s *Succession) IsSpent() bool {
	if s.Current() == nil {
		return true
	}
	return s.Renews() && s.IsUsed() && (s.isolation == sites.PerJob || s.current.process.condition.Altered != "")
}

// IsDue reports whether the current process must end before another job is claimed.
func (s *Succession) IsDue() bool {
	if s.IsSpent() {
		return true
	}
	firstUsedAt := s.current.process.firstUsedAt
	hasHadItsTime := !firstUsedAt.IsZero() && time.Since(firstUsedAt) >= s.longestUse()
	return s.Renews() && (hasHadItsTime || s.isStale(s.current))
}

// longestUse is how long the current process takes jobs while they keep coming.
func (s *Succession) longestUse() time.Duration {
	use := useAfter(s.bootCost())
	if s.config.Adapter.DoingCron {
		return max(use, min(bootsPerBacklog*s.unhindered.Believed(), longestBacklogUse))
	}
	return use
}

// FilesHaveChanged reports whether the current process has code that a deploy or an update has replaced.
// The parent looks at more files, but a job may come before it does.
func (s *Succession) FilesHaveChanged() bool {
	return s.Renews() && s.current != nil && s.current.filesHaveChanged()
}

// IdleUntil is when the current process is to end if no job comes. A boot that was slow for want of CPU
// lengthens its use only while jobs keep coming, so an idle worker does not hold back what waits for shutdown.
func (s *Succession) IdleUntil() time.Time {
	if s.current == nil {
		return time.Time{}
	}
	process := s.current.process
	bootedAt := process.Boot.Began.Add(process.Boot.Took)
	switch {
	case !process.firstUsedAt.IsZero():
		return process.firstUsedAt.Add(useAfter(s.quickestBoot))
	case process.Hello.HasStoredJobs:
		return bootedAt.Add(shortestUse)
	case s.config.Adapter.DoingCron:
		return bootedAt.Add(briefIdle)
	}
	return bootedAt.Add(s.longestIdle())
}

// Spoil keeps the current process from being given any more work.
func (s *Succession) Spoil(why string) {
	if s.Current() != nil {
		s.current.process.condition.Spoiled = why
	}
}

// EndCurrent lets the current process leave, if there is one, and gives the site's shutdown hooks until ctx ends.
func (s *Succession) EndCurrent(ctx context.Context) (cutOff bool) {
	if s.current == nil {
		return false
	}
	process := s.current.process
	if why := cmp.Or(process.condition.Spoiled, process.condition.Altered); why != "" {
		process.log.Debug("a PHP process ends early", "why", why, "job", process.lastJob.ID)
	}
	cutOff = s.current.Shutdown(ctx)
	s.current = nil
	return cutOff
}

// DiscardNext lets the process go that has been booted ahead, if there is one.
func (s *Succession) DiscardNext() {
	if s.next != nil {
		s.next.discard()
		s.next = nil
	}
}
