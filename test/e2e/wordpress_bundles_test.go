//go:build wordpress

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func bundlingSite(t *testing.T) *site {
	s := newSite(t)
	s.watchBundles()
	s.with("QUEUETY_BATCH=8")
	return s
}

// amidQuickPHPJobs runs a job of the class Probe\OneTry in the middle of a bundle, and returns its id and its name.
func (s *site) amidQuickPHPJobs(script string) (id uint64, name string) {
	id = s.untilAmidBundle(func(round int) uint64 {
		s.php(fmt.Sprintf(`for ($i = 0; $i < %d; $i++) { Probe\OneTry::dispatch("r%d.$i", $i === %d ? %s : []); }`, 90+3*round, round, 65+3*round, script))
		special := s.query("SELECT MAX(id) - 24 FROM {jobs}")
		name = fmt.Sprint("r", round, ".", 65+3*round)
		s.run("flush")
		_, err := fmt.Sscan(special, &id)
		s.must(err)
		return id
	})
	return id, name
}

func TestWordPressJobThatCannotStayInItsBundleIsTheOnlyOneCharged(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ script, state string }{
		"throws":           {"['fault' => 'throw']", "buried 1"},
		"exits":            {"['fault' => 'exit']", "buried 1"},
		"kills PHP":        {"['fault' => 'kill']", "buried 1"},
		"kills its worker": {"['fault' => 'kill-child']", "buried 1"},
		"takes a lock":     {"['middleware' => 'overlap']", "completed 1"},
		"is slow":          {"['sleep' => 1]", "completed 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := bundlingSite(t)
			id, name := s.amidQuickPHPJobs(test.script)
			s.equal("the job", []string{s.state(id), s.events(id)}, []string{test.state, "started; " + strings.Fields(test.state)[0]})
			s.equal("the others", s.query("SELECT DISTINCT status, attempts FROM {jobs} WHERE payload LIKE ?", `%"script":[]%`), "completed 1")
			runs := map[string]int{}
			for _, note := range s.notes() {
				if runs[note]++; runs[note] > 1 {
					t.Fatal(note, " ran twice")
				}
			}
			s.equal("its failed() has run", runs["failed("+name+")"] == 1, test.state == "buried 1")
			s.equal("claims and locks", s.query("SELECT (SELECT COUNT(*) FROM {pool_claims}) + (SELECT COUNT(*) FROM {locks})"), 0)
		})
	}
}

func TestWordPressThatAJobHasAlteredEndsTheBundle(t *testing.T) {
	s := bundlingSite(t)
	_, name := s.amidQuickPHPJobs(`['eval' => 'add_filter("the_title", "strrev");']`)
	var round, position int
	_, err := fmt.Sscanf(name, "r%d.%d", &round, &position)
	s.must(err)
	s.equal("the next job has its process", s.read("pid-"+name) == s.read(fmt.Sprint("pid-r", round, ".", position+1)), false)
	s.equal("rows", s.query("SELECT DISTINCT status, attempts FROM {jobs}"), "completed 1")
}

func TestWordPressIsolatedJobsAndThoseOfBatchesAreNotBundled(t *testing.T) {
	s := bundlingSite(t)
	s.php(`Q::create_batch(array_map(fn ($i) => new Probe\Job("member$i"), range(1, 60)))->dispatch();`)
	s.run("flush")
	s.php(`for ($i = 0; $i < 20; $i++) { Probe\Job::dispatch("alone$i"); }`)
	s.run("flush", "--isolation=job")
	s.equal("rows, and bundled jobs", []string{s.tally(), s.query("SELECT COUNT(*) FROM bundled")}, "[completed 1 80 0]")
}

func TestWordPressWithoutQueuetySettlesADeadWorkerUnderBatch(t *testing.T) {
	t.Parallel()
	s := &site{queue: emptyQueue(t, server)}
	var err error
	s.wp, err = testbed.NewPlainSite(s.dir, s.db)
	s.must(err)
	s.with(s.wp.Variables...)
	s.write("wp-content/mu-plugins/hang.php", `<?php add_action('hang', function () { touch(getenv('LEDGER_DIR') . '/hangs'); sleep(600); });`)
	s.php(`update_option('cron', ['version' => 2]); wp_schedule_single_event(time(), 'hang');`)
	p := s.start("--sources=all", "--batch=8")
	s.await("the event", func() bool { _, err := os.Stat(s.path("hangs")); return err == nil })
	for _, child := range testbed.Children(p.pid()) {
		if child.Comm == "queuety-child" {
			s.kill(child.PID, syscall.SIGKILL)
		}
	}
	p.awaitLog("event failed")
	p.stop()
}
