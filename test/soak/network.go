package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file makes the site the first of a network. The second has Queuety too, and all have events and actions.

const (
	networkSites = 4
	// secondSitesIDs is where the ids of the second site's jobs begin, so that the ledger can tell them from the first's.
	secondSitesIDs = 1_000_000_000
)

// soakSite is a site of the run.
type soakSite struct {
	*testbed.Site
	id     int
	prefix string
}

func (s *soak) becomeNetwork() error {
	if err := s.site.BecomeNetwork(); err != nil {
		return err
	}
	for id := 2; id <= networkSites; id++ {
		var plugins []string
		if id == 2 {
			plugins = append(plugins, "queuety")
		}
		if hasActions() {
			plugins = append(plugins, "action-scheduler")
		}
		added, err := s.site.AddSite(fmt.Sprintf("s%d.example.test/", id), plugins...)
		if err != nil {
			return err
		}
		s.sites = append(s.sites, soakSite{added, id, fmt.Sprintf("wp_%d_", id)})
	}
	// The pool's own tables are made now, since the run counts their rows from its start.
	migrate := testbed.Command(s.binaries.Pool(), append(s.site.Variables, "migrate", "--network", "--path="+s.site.Dir, "HOME="+s.dir)...)
	if output, err := migrate.CombinedOutput(); err != nil {
		return fmt.Errorf("migrate: %w\n%s", err, output)
	}
	_, err := s.db.Exec(fmt.Sprint("ALTER TABLE wp_2_queuety_jobs AUTO_INCREMENT = ", secondSitesIDs))
	return err
}

func (s *soak) hasNetwork() bool { return len(s.sites) > 1 }

// queuePrefixes is how the names of Queuety's tables begin, on each site that has it.
func (s *soak) queuePrefixes() []string {
	if s.hasNetwork() {
		return []string{"wp_queuety_", "wp_2_queuety_"}
	}
	return []string{"wp_queuety_"}
}

// networkInjectors aim at the last two sites, which have no job that could be repeated.
var networkInjectors = []injector{
	{"site broken", 2, harmless, breakSite},
	{"site archived", 1, harmless, archiveSite},
}

func anyLaterSite(random *rand.Rand) int { return networkSites - random.IntN(2) }

func breakSite(s *soak, _ *fault, random *rand.Rand) error {
	file := s.path(fmt.Sprint("broken-site-", anyLaterSite(random)))
	if err := os.WriteFile(file, nil, 0o644); err != nil {
		return err
	}
	time.Sleep(time.Duration(500+random.IntN(3000)) * time.Millisecond)
	return os.Remove(file)
}

// archiveSite lasts long enough for the pools to notice.
func archiveSite(s *soak, _ *fault, random *rand.Rand) error {
	s.dispatching.Lock() // WordPress would not load it
	defer s.dispatching.Unlock()
	if _, err := s.db.Exec("UPDATE wp_blogs SET archived = 1 WHERE blog_id = ?", anyLaterSite(random)); err != nil {
		return err
	}
	time.Sleep(5 * time.Second)
	_, err := s.db.Exec("UPDATE wp_blogs SET archived = 0")
	return err
}
