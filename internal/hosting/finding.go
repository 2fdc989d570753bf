package hosting

import (
	"cmp"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/hosting/installs"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/sites/changes"
)

// This file follows which sites there are, and whether their logins may have changed.

// findEvery leaves time for a reading and a pool's start, within the minute in which a change is followed.
const findEvery = 20 * time.Second

type finding struct {
	plan installs.Plan
	// fileFault is why the last reload has kept the plan as it was.
	fileFault string

	findAt              time.Time
	isFinding, hasFound bool
	complaints          []string
}

func (h *host) reload() {
	h.reloads++
	plan, err := h.Given.Read()
	if err != nil {
		h.fileFault = err.Error()
		h.Log.Error("the host goes on with the last good settings", "error", h.fileFault)
		return
	}
	h.Log.Info("reloading")
	h.plan, h.fileFault, h.findAt = plan, "", time.Time{}
	for _, s := range h.sites {
		s.retryAt = time.Time{}
	}
}

// findIfDue searches beside the loop, since a file system may be slow.
func (h *host) findIfDue(now time.Time) {
	if h.isFinding || now.Before(h.findAt) {
		return
	}
	h.isFinding, h.findAt = true, now.Add(findEvery)
	plan, readings := h.plan, map[string]*link.Reading{}
	for path, s := range h.sites {
		readings[path] = s.reading
	}
	go func() {
		found, complaints := plan.Find()
		outdated := map[*link.Reading]bool{}
		for _, install := range found {
			if reading := readings[install.Path]; reading != nil && install.Refusal == "" {
				install.User.LookAs(func() { outdated[reading] = changes.Take(reading.Files).Stamp() != reading.Stamp })
			}
		}
		h.post(func(now time.Time) { h.takeFound(now, found, complaints, outdated) })
	}()
}

func (h *host) takeFound(now time.Time, found []installs.Install, complaints []string, outdated map[*link.Reading]bool) {
	for _, complaint := range complaints {
		if !slices.Contains(h.complaints, complaint) {
			h.Log.Warn(complaint)
		}
	}
	isFound := map[string]bool{}
	for _, install := range found {
		isFound[install.Path] = true
		s := h.update(now, install)
		if outdated[s.reading] {
			s.mustRead, s.retryAt = true, time.Time{}
			if s.hasPool() { // its login may no longer work
				s.dismiss()
			}
		}
	}
	for path, s := range h.sites {
		if !isFound[path] && !s.isGone {
			s.log.Info("a site has gone, and its jobs are left")
			s.isGone = true
			s.dismiss()
		}
		if s.isGone && s.visit == nil && s.finishing() == 0 {
			h.markStopped(now, s)
			delete(h.sites, path)
		}
	}
	if !h.hasFound {
		h.Log.Info("sites found", "sites", len(found))
	}
	h.isFinding, h.hasFound, h.complaints = false, true, complaints
	h.findTwins(now)
}

func (h *host) update(now time.Time, install installs.Install) *site {
	s := h.sites[install.Path]
	if s == nil {
		s = &site{Install: install, isGone: true, log: h.Log.With("site", install.Path)}
		s.asked, h.sites[install.Path] = map[link.Matter]*question{}, s
	}
	if s.isGone || !s.Same(install) {
		s.forget()
		s.reading, s.trouble, s.refusedSince = nil, trouble{}, now
		if install.Refusal != "" {
			s.log.Error("a site is refused", "why", install.Refusal)
		} else if s.isGone && h.hasFound {
			s.log.Info("a site has appeared", "user", install.User.Name)
		}
	}
	s.Install, s.isGone = install, false
	return s
}

// mostFiles is more than a reading has.
const mostFiles = 32

func (h *host) takeReading(now time.Time, s *site, reading *link.Reading) {
	reading.Files = reading.Files[:min(len(reading.Files), mostFiles)]
	if last := s.reading; last != nil && (last.Login != reading.Login || last.IsNetwork != reading.IsNetwork) {
		s.log.Info("a site's login has changed")
		s.forget()
	}
	s.reading, s.mustRead = reading, false
	h.findTwins(now)
}

func (h *host) findTwins(now time.Time) {
	var all []installs.Copy
	countOf := map[string]int{}
	for _, s := range h.sites {
		if s.reading != nil {
			countOf[s.reading.Tables]++
		}
	}
	for _, s := range h.sites {
		if s.reading != nil && !s.isGone && countOf[s.reading.Tables] > 1 {
			all = append(all, installs.Copy{Install: s.Install, Tables: s.reading.Tables, WasServed: WasServed(h.State, s.Install)})
		}
	}
	slices.SortFunc(all, func(a, b installs.Copy) int { return cmp.Compare(a.Path, b.Path) })
	refusals := installs.Twins(all)
	for path, s := range h.sites {
		if refusals[path] != "" && s.twin == "" {
			s.log.Error("a site is refused", "why", refusals[path])
			s.refusedSince = now
			s.dismiss()
		}
		s.twin = refusals[path]
	}
}
