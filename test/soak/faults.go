package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// effect is what a fault may do to the work that it reaches.
type effect int

const (
	harmless effect = iota // it ends no job, and explains no repeat
	kills                  // processes die, and their jobs are charged
	orphans                // a parent dies, and its children finish alone
	aborts                 // a stopping pool ends its jobs, and refunds them
	cuts                   // connections break, and can be made again at once
	outage                 // nothing can be written while it lasts

	// The judge makes these of the outages that were longer than the lease.
	lapses   // every pool had it, so running jobs are ended and refunded
	isolates // one pool alone had it, so the others take that one for dead
)

// fault is something that was done to the fleet, and the runs that it may have cut short.
type fault struct {
	kind         string
	effect       effect
	began, ended time.Time
	// pools is whom it was aimed at: one pool ("1.2"), every pool of a slot ("1."), or all ("").
	pools  string
	killed []int
	parent int // the pool's parent, if that was killed
}

func (f fault) reaches(pool string) bool {
	return f.pools == "" || f.pools == pool || strings.HasSuffix(f.pools, ".") && strings.HasPrefix(pool, f.pools)
}

func (f fault) during(from, to time.Time) bool { return f.began.Before(to) && from.Before(f.ended) }

func (f fault) String() string {
	text := fmt.Sprintf("%s for %.1fs: %s", stamp(f.began), f.ended.Sub(f.began).Seconds(), f.kind)
	if f.pools != "" {
		text += ", pool " + f.pools
	}
	if strings.HasSuffix(f.pools, ".") {
		text += "*"
	}
	if len(f.killed) > 0 {
		text += fmt.Sprint(", processes ", f.killed)
	}
	return text
}

type injector struct {
	kind   string
	weight int
	effect effect
	inject func(s *soak, f *fault, random *rand.Rand) error
}

var injectors = []injector{
	{"child killed", 6, kills, killChild},
	{"parent killed", 2, orphans, killParent},
	{"pool killed", 2, kills, killPool},
	{"HUP", 3, harmless, reload},
	{"TERM", 2, harmless, restart},
	{"drain timeout", 2, aborts, timeOutDrain},
	{"second INT", 2, aborts, interruptTwice},
	{"connections cut", 5, cuts, cutConnections},
	{"commit's reply lost", 4, cuts, loseReplies},
	{"network down", 2, outage, partition},
	{"network silent", 1, outage, silence},
	{"database killed", 1, outage, killDatabase},
	{"read-only, short", 2, outage, readOnlyFor(withinLease)},
	{"read-only, long", 1, outage, readOnlyFor(pastLease)},
	{"tables locked, short", 1, harmless, lockTablesFor(withinLease)},
	{"tables locked, long", 1, harmless, lockTablesFor(pastLease)},
	{"clock forward", 3, harmless, stepClockForward},
	{"clock back", 1, harmless, stepClockBack},
}

// siteInjectors need the plugin.
var siteInjectors = []injector{
	{"template killed", 3, harmless, killTemplate},
	{"code touched", 2, harmless, touchCode},
}

func (s *soak) chosenInjectors() []injector {
	all := slices.Clone(injectors)
	if testbed.PluginDir() != "" {
		all = append(all, siteInjectors...)
	}
	if testbed.PluginDir() != "" && s.network {
		all = append(all, networkInjectors...)
	}
	return slices.DeleteFunc(all, func(i injector) bool { return !s.faultKinds.MatchString(i.kind) })
}

// injectFaults deals the faults like cards. The first deck has one of each kind, so that a short run meets many.
func (s *soak) injectFaults(random *rand.Rand, end time.Time) error {
	deck := s.chosenInjectors()
	for time.Now().Before(end) {
		if len(deck) == 0 {
			for _, kind := range s.chosenInjectors() {
				deck = append(deck, slices.Repeat([]injector{kind}, kind.weight)...)
			}
		}
		drawn := random.IntN(len(deck))
		next := deck[drawn]
		deck = slices.Delete(deck, drawn, drawn+1)

		time.Sleep(time.Duration(300+random.IntN(1400)) * time.Millisecond)
		f := fault{kind: next.kind, effect: next.effect, began: time.Now()}
		err := next.inject(s, &f, random)
		f.ended = time.Now()
		s.faults = append(s.faults, f)
		if err != nil {
			return fmt.Errorf("after the fault %q: %w", f.kind, err)
		}
		s.injected.Add(1)
	}
	return nil
}
