//go:build wordpress || host

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file has what the tests need to keep a request going beside a pool.

// liveSite is one site with a pool, alone or in a network.
type liveSite struct {
	*site
	// own is the site whose jobs are tested.
	own *testbed.Site
}

// onEachKindOfSite runs a test on a single site, and on the second of a network.
func onEachKindOfSite(t *testing.T, test func(*liveSite)) {
	t.Parallel()
	t.Run("single", func(t *testing.T) { test(newLiveSite(newPlainSite(t))) })
	t.Run("network", func(t *testing.T) {
		n := newNetwork(t, "example.test/other/")
		test(&liveSite{site: n.site, own: n.wp.At(n.urls[2])})
	})
}

func newLiveSite(s *site) *liveSite { return &liveSite{site: s, own: s.wp} }

func (s *liveSite) php(code string) string {
	s.Helper()
	output, err := s.own.Eval(code, s.mark())
	s.must(err)
	return output
}

// request begins to run the code as a web request does, on a connection of its own. end waits until it has run.
func (s *liveSite) request(code string) (end func()) {
	s.Helper()
	process, err := testbed.Start(s.own.Command(fmt.Sprintf("eval('namespace Hooked; ' . %s);", quoted(code)), s.mark()))
	s.must(err)
	s.Cleanup(process.Stop)
	return func() {
		s.Helper()
		s.await("the request to end", process.Gone)
	}
}

// pausesAndSaves is PHP for a request or a job that has stored a job. It waits for awaitHold, and then saves what that job reads.
const pausesAndSaves = `file_put_contents(path('connection'), $GLOBALS['wpdb']->get_var('SELECT CONNECTION_ID()')); gate('saving');
	add_action('shutdown', function () { usleep(300000); update_option('saved', 'all'); });`

// awaitHold returns once the pool, which logs at level debug, has seen the job. It has then either held it, or let it note what it has read.
func (s *liveSite) awaitHold(p *pool) {
	s.Helper()
	s.awaitNote("at saving")
	isHeld := regexp.MustCompile(`new jobs wait for.*"connections":"[^"]*\b` + s.read("connection") + `\b`)
	s.await("the pool to see the job", func() bool { return isHeld.MatchString(p.log()) || strings.Contains(s.read("notes"), "read ") })
}

// awaitEventsDone returns once a pool has run an event that is stored now, and all that were due before it.
func (s *liveSite) awaitEventsDone() {
	s.Helper()
	name := fmt.Sprint("done", len(s.notes()))
	s.php(`wp_schedule_single_event(time() + 1, 'probe', ["note('` + name + `');"]);`)
	s.awaitNote(name)
}

// scheduled counts the hook's events.
func (s *liveSite) scheduled(hook string) string {
	return s.php(`echo array_sum(array_map(fn ($hooks) => count($hooks['` + hook + `'] ?? []), _get_cron_array()));`)
}

// startReady starts a pool for awaitHold, which has seen all the jobs so far.
func (s *liveSite) startReady() *pool {
	s.Helper()
	p := s.start("--max-workers=4", "--log-level=debug")
	s.awaitEventsDone()
	return p
}
