package pool

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/parent/admission"
	"github.com/queuety-pool/queuety-pool/scaler"
)

const (
	// Readings come often enough that growth at fastestGrowth bytes a second cannot use up the
	// headroom between two of them, within these bounds.
	fastestGrowth                   = 1 << 30
	quickestReading, slowestReading = 20 * time.Millisecond, 800 * time.Millisecond
	// calmDown keeps a pool that has just retired children for memory from spawning them again.
	calmDown = 3 * time.Second
	// Until a child has been measured, it is taken to use this much, and a site this much more.
	guessedChild, guessedSite = 12 << 20, 56 << 20
)

// sample is one reading of memory.
type sample struct {
	memory.Headroom
	trees map[int]int64 // the resident size of each child with its descendants, by pid
	taken time.Time
}

// memoryWatch is what the loop knows of memory.
type memoryWatch struct {
	sample
	fresh, overhead int64
	refusing        bool
	pressedAt       time.Time
	// calm is the headroom that a fall is measured from.
	calm int64

	// stirred tells the sampler that processes may have changed. An idle pool reads no process table.
	stirred atomic.Bool
	asleep  atomic.Bool
	wake    chan struct{}
}

func (m *memoryWatch) stir() {
	m.stirred.Store(true)
	if m.asleep.Swap(false) {
		select {
		case m.wake <- struct{}{}:
		default:
		}
	}
}

func (m *memoryWatch) pressed(now time.Time) bool { return now.Sub(m.pressedAt) < calmDown }

func (p *Pool) readMemory(trees map[int]int64, measure bool) sample {
	s := sample{trees: trees, taken: time.Now()}
	if measure {
		s.trees = proc.Trees()
	}
	if p.config.Settings.SystemMemory {
		s.Headroom = p.config.Memory.Read()
	}
	if limit := p.config.Settings.MemoryLimit; limit > 0 {
		s.Headroom = memory.Least(s.Headroom, memory.Headroom{Bytes: max(limit-proc.Total(s.trees), 0), Limit: limit, Source: "--memory-limit"})
	}
	return s
}

// watchMemory samples beside the loop, the faster the less headroom there is.
func (p *Pool) watchMemory() {
	for s := (sample{}); ; {
		active := p.memory.stirred.Swap(false)
		s = p.readMemory(s.trees, active)
		reading, handled := s, make(chan struct{})
		p.post(context.Background(), func(now time.Time) {
			p.onMemory(now, reading)
			close(handled)
		})
		wait := slowestReading
		if active && s.Source != "" {
			wait = min(max(time.Duration(float64(s.Bytes)/fastestGrowth*float64(time.Second)), quickestReading), wait)
		}
		p.memory.asleep.Store(!active && s.Bytes < fastestGrowth)
		select {
		case <-p.stopped:
			return
		case <-handled:
		}
		select {
		case <-time.After(wait):
		case <-p.memory.wake:
		}
	}
}

func (p *Pool) onMemory(now time.Time, s sample) {
	m, reserve := &p.memory, p.config.Settings.SystemHeadroom
	wasRoomy := m.Source == "" || m.Bytes >= reserve
	m.sample = s
	if p.config.Upkeep.Working() {
		m.stirred.Store(true)
	}
	grown := map[*admission.Ticket]int64{}
	for _, c := range p.children {
		if c.running() && s.taken.After(c.jobStarted) {
			grown[c.job.Ticket] = max(s.trees[c.process.pid()]-max(c.restingRSS, c.fresh.Resident), 0)
		}
		if !c.idle() {
			m.stirred.Store(true)
		}
	}
	p.jobs.Admission(func(gate *admission.Gate) { gate.SetRoom(s.Bytes-reserve, s.Source != "", grown) })
	if s.Source == "" || s.Bytes >= max(reserve, leastMargin) {
		m.calm = s.Bytes
		if !wasRoomy || m.refusing {
			p.reconcile(now)
		}
		return
	}
	if !m.pressed(now) {
		p.config.Log.Warn("memory is short: no job starts beside another, and idle workers are retired",
			"headroom_mb", s.Bytes>>20, "source", s.Source)
	}
	m.pressedAt, m.calm = now, max(m.calm, s.Bytes)
	for _, c := range p.children {
		if c.idle() && p.count((*child).serving) > 1 {
			c.retire(now, reasonPressure)
		}
	}
	if s.Bytes < p.margin() && s.Bytes < m.calm-1<<20 {
		p.endLargest()
	}
}

// leastMargin is the headroom at which a job is ended, however small the system headroom is set.
const leastMargin = 8 << 20

// margin is the headroom under which a job is ended.
func (p *Pool) margin() int64 { return max(p.config.Settings.SystemHeadroom/2, leastMargin) }

// ceiling is the size that a child must hold its job to if we die, or zero if memory is not watched.
func (p *Pool) ceiling(c *child) int64 {
	if p.memory.Source == "" {
		return 0
	}
	return max(p.memory.trees[c.process.pid()], c.fresh.Resident) + max(p.memory.Bytes-p.margin(), leastMargin)
}

// endLargest ends the job that is furthest over its share, before the kernel ends them all.
func (p *Pool) endLargest() {
	m := &p.memory
	var largest *child
	for _, c := range p.children {
		if c.running() && c.ending != nil {
			return // one is ending already
		}
		if c.running() && (largest == nil || m.trees[c.process.pid()] > m.trees[largest.process.pid()]) {
			largest = c
		}
	}
	var used int64
	if largest != nil {
		used = m.trees[largest.process.pid()]
	}
	if p.endRunnerLargerThan(used) || largest == nil {
		return
	}
	failure := &jobs.Failure{
		Class: jobs.ClassMemory, MemoryPeakKB: (largest.job.Baseline + max(used-largest.fresh.Resident, 0)) >> 10,
		Message: fmt.Sprintf("ended to keep the pool from running out of memory: its worker used %d MB of a share of %d MB, with %d MB left under %s",
			used>>20, p.share()>>20, m.Bytes>>20, m.Source),
	}
	p.config.Log.Error("ending the largest job", "job", largest.job.ID, "handler", largest.job.Handler, "why", failure.Message)
	largest.end(failure)
	m.calm = m.Bytes
}

// endRunnerLargerThan ends a chore or a callback that the parent runs, if that uses more than any job.
func (p *Pool) endRunnerLargerThan(job int64) (ended bool) {
	m := &p.memory
	for pid, used := range m.trees {
		failure := &jobs.Failure{Class: jobs.ClassMemory, Message: fmt.Sprintf(
			"ended to keep the pool from running out of memory: its PHP used %d MB, with %d MB left under %s", used>>20, m.Bytes>>20, m.Source)}
		if used > job && p.config.Upkeep.EndRunner(pid, failure) {
			m.calm = m.Bytes
			return true
		}
	}
	return false
}

func (p *Pool) guess() int64 {
	if p.config.Start.Site != nil {
		return guessedChild + guessedSite
	}
	return guessedChild
}

// share is what one worker may grow to.
func (p *Pool) share() int64 {
	return p.config.Settings.MaxMemory + cmp.Or(p.memory.overhead, p.guess())
}

// mayGrow asks the scaler whether there is room for one more child, and logs a refusal once.
func (p *Pool) mayGrow(now time.Time) bool {
	m := &p.memory
	if m.Source == "" || len(p.children) == 0 {
		return true
	}
	state := scaler.Memory{Headroom: m.Bytes, Reserve: p.config.Settings.SystemHeadroom, Share: p.share(), Fresh: cmp.Or(m.fresh, p.guess())}
	for _, c := range p.children {
		used := m.trees[c.process.pid()]
		if c.phase == booting || m.taken.Before(c.readyAt) {
			// The reading has part of it at most: set that aside, and count the child as yet to come.
			state.Headroom, used = state.Headroom+used, 0
		}
		state.Children = append(state.Children, used)
	}
	short := p.policy.Shortfall(state)
	if short == 0 && !m.pressed(now) {
		return true
	}
	// A child that is leaving will make room by itself.
	if !m.refusing && p.count((*child).live) == len(p.children) {
		m.refusing = true
		p.config.Observer.SpawnRefused("memory")
		p.config.Log.Warn("not enough memory for another worker", "workers", len(p.children), "short_mb", short>>20,
			"headroom_mb", m.Bytes>>20, "share_mb", state.Share>>20, "limit_mb", m.Limit>>20, "source", m.Source)
	}
	p.replaceInPlace(now)
	return false
}

// replaceInPlace carries on a reload that has no room for a spare child, by retiring one first.
// It leaves the others serving until that one's replacement has shown that the new code starts.
func (p *Pool) replaceInPlace(now time.Time) {
	if p.restarts.bootError != "" || p.count((*child).serving) < len(p.children) {
		return
	}
	for _, c := range p.children {
		if c.outgoing == reasonReload {
			c.retire(now, reasonReload)
			return
		}
	}
}
