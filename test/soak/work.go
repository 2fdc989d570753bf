package main

import (
	"fmt"
	"math/rand/v2"
)

// work is a PHP job, chain, batch or workflow. testdata/site/soak-*.php reads its exported fields.
type work struct {
	Kind       string
	Middleware string
	// Members is the jobs of a job, chain or batch, or the items of a for-each.
	Members []string
	// Parts is all that may run, so a callback that is not in it must not.
	Parts map[string]part

	name string
	// outcomes is how its rows must stand in the end, by its name or a member's.
	outcomes map[string]string
	random   *rand.Rand
}

// part is one of the site's functions that a piece of work calls: a job, a step or a callback.
type part struct {
	SleepMS  int
	Fails    string // "", failsOnce or failsAlways
	Callback bool
	// after is the parts that must have ended before this one starts.
	after []string
}

const failsOnce, failsAlways = "once", "always"

func (w *work) nameOf(part string) string { return w.name + "." + part }

// inventWork makes one piece of work, or two if one waits for the other.
func inventWork(random *rand.Rand, number int) []*work {
	kinds := []string{pick(random, "job", "job", "job", "job", "job", "chain", "chain", "batch", "batch", "batch",
		"sequential", "parallel", "foreach", "signalled", "awaiting", "compensated")}
	if kinds[0] == "awaiting" {
		kinds = []string{"awaited", "awaiting"}
	}
	var made []*work
	for _, kind := range kinds {
		w := &work{Kind: kind, Parts: map[string]part{}, name: fmt.Sprint(kind, number), outcomes: map[string]string{}, random: random}
		switch kind {
		case "job":
			w.Middleware = pick(random, "", "UniqueJob", "WithoutOverlapping")
			w.nameMembers(1)
			w.addMember(0, random.IntN(6) == 0)
		case "chain":
			w.planChain()
		case "batch":
			w.planBatch()
		default:
			w.planWorkflow(number)
		}
		made = append(made, w)
	}
	return made
}

func (w *work) planChain() {
	const size = 3
	w.nameMembers(size)
	doomedLink := w.random.IntN(2 * size) // half of these lie beyond the chain
	var after []string
	for link := range size {
		if link <= doomedLink {
			after = []string{w.addMember(link, link == doomedLink, after...)}
		} else {
			w.outcomes[w.nameOf(w.Members[link])] = "pending"
		}
	}
	if doomedLink < size {
		w.addCallback("catch")
	}
}

func (w *work) planBatch() {
	w.Middleware = pick(w.random, "", "", "", "WithoutOverlapping")
	size := 2 + w.random.IntN(3)
	w.nameMembers(size)
	doomedMember := w.random.IntN(3 * size)
	var sound []string
	for member := range size {
		name := w.addMember(member, member == doomedMember)
		if member != doomedMember {
			sound = append(sound, name)
		}
	}
	if len(sound) == size {
		w.addCallback("then", sound...)
	} else {
		w.addCallback("catch")
	}
	w.addCallback("finally", sound...)
	w.outcomes[w.name] = fmt.Sprintf("finished with %d failed", size-len(sound))
}

func (w *work) planWorkflow(number int) {
	first := w.add("first", false)
	beforeLast := []string{first}
	switch w.Kind {
	case "sequential":
		beforeLast = []string{w.add("middle", false, first)}
	case "parallel":
		beforeLast = []string{w.add("middle", false, first), w.add("beside", false, first)}
	case "foreach":
		w.nameMembers(3)
		for _, item := range w.Members {
			beforeLast = append(beforeLast, w.add(item, false, first))
		}
	case "awaiting":
		beforeLast = append(beforeLast, fmt.Sprint("awaited", number, ".last"))
	case "compensated":
		w.add("doomed", true, first)
		w.addCallback("undo", first)
		w.outcomes[w.name] = "failed"
		return
	}
	w.add("last", false, beforeLast...)
	w.outcomes[w.name] = completed
}

func (w *work) nameMembers(count int) {
	for number := range count {
		w.Members = append(w.Members, fmt.Sprint("member", number))
	}
}

// addMember adds a job that has a class, and so a failed() hook.
func (w *work) addMember(number int, doomed bool, after ...string) string {
	name := w.add(w.Members[number], doomed, after...)
	w.outcomes[name] = completed
	if doomed {
		w.outcomes[name] = buried
		w.addCallback(w.Members[number] + "-failed")
	}
	return name
}

// add adds a job or a step, and returns its full name.
func (w *work) add(name string, doomed bool, after ...string) string {
	p := part{SleepMS: w.random.IntN(20), after: after}
	switch roll := w.random.IntN(200); {
	case roll < 1:
		p.SleepMS = int(lease.Milliseconds()) + w.random.IntN(5000)
	case roll < 10, roll < 60 && w.Middleware != "": // so that faults often meet a job that holds a lock
		p.SleepMS = 200 + w.random.IntN(1300)
	}
	if doomed {
		p.Fails = failsAlways
	} else if w.random.IntN(15) == 0 {
		p.Fails = failsOnce
	}
	w.Parts[name] = p
	return w.nameOf(name)
}

func (w *work) addCallback(name string, after ...string) {
	w.Parts[name] = part{SleepMS: pick(w.random, 0, 0, 500+w.random.IntN(1000)), Callback: true, after: after}
}
