package main

import (
	"net"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file has what the comparisons with a site's own runners share: a site behind a web server, and what that costs.

// servedSite is a site behind nginx and PHP-FPM, with a pool or without.
type servedSite struct {
	*queue
	web  *testbed.ServedSite
	pool int // its process, or 0
}

func serve(q *queue) *servedSite {
	web, err := q.site.Serve(q.Database, q.mark())
	must(err)
	q.site = web.Site
	return &servedSite{queue: q, web: web}
}

func (s *servedSite) servePool(workers int, flags ...string) {
	s.pool = s.launchPool(workers, append(flags, "--sources=all")...).Process.Pid
}

// stopPool drains it, so that the site's own runners are let in again.
func (s *servedSite) stopPool() {
	for _, pool := range s.running {
		pool.Stop()
	}
	s.pool, s.running = 0, nil
}

func (s *servedSite) close() {
	s.web.Close()
	s.stop()
}

// callCron requests wp-cron.php, unless that is at work.
func (s *servedSite) callCron() {
	if s.number("SELECT COUNT(*) FROM wp_options WHERE option_name = '_transient_doing_cron'") == 0 {
		must(s.web.Get("/wp-cron.php"))
	}
}

// usage is the CPU time of each part.
type usage map[string]time.Duration

// parts is all that a usage can have.
var parts = []string{"parent", "workers", "PHP", "web server", "database"}

// usage is that so far. A pool's jobs may request their own site, so its web server counts too.
func (s *servedSite) usage() usage {
	used := usage{"database": cpuTime(s.Server.PID()), "web server": treeCPU(s.web.Web.PIDs()...)}
	if s.pool == 0 {
		return used
	}
	used["parent"] = cpuTime(s.pool)
	for _, child := range testbed.Children(s.pool) {
		if child.Comm == "queuety-child" {
			used["workers"] += cpuTime(child.PID)
		}
	}
	used["PHP"] = treeCPU(s.pool) - used["parent"] - used["workers"]
	return used
}

// noteUsage notes the milliseconds since then, in all and by part, for each of that many jobs or minutes.
func (s *servedSite) noteUsage(figure string, before usage, count float64) {
	var total time.Duration
	now := s.usage()
	for _, part := range parts {
		if used, hasPart := now[part]; hasPart {
			total += used - before[part]
			s.bench.note(figure+": "+part, milliseconds(used-before[part])/count)
		}
	}
	s.bench.note(figure, milliseconds(total)/count)
}

// usageTargets bounds the ratio of two figures of noteUsage, and shows their parts.
func usageTargets(figure, against, unit string, most float64) []target {
	all := []target{{figure: figure, against: against, unit: unit, most: most}}
	for _, whose := range []string{figure, against} {
		for _, part := range parts {
			all = append(all, target{figure: whose + ": " + part, unit: unit})
		}
	}
	return all
}

func requireLoopbackOnly() {
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagLoopback == 0 }) {
		panic("plugins run only in a network namespace that has nothing but loopback: use `make bench`")
	}
}
