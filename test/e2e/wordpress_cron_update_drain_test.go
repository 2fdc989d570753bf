//go:build wordpress || host

package e2e

import (
	"syscall"
	"testing"
)

// updating has an event of the hook run the code in place of WordPress's update.
func (s *site) updating(hook, code string) {
	s.plugin("update", `namespace Hooked; remove_all_actions('`+hook+`'); add_action('`+hook+`', function () {`+code+`});`)
	s.php(`wp_clear_scheduled_hook('` + hook + `'); wp_schedule_single_event(time(), '` + hook + `');`)
}

func TestWordPressCronDrainTimeoutEndsOtherJobsAndNoUpdate(t *testing.T) {
	t.Parallel()
	for _, hook := range []string{"wp_maybe_auto_update", "wp_version_check"} {
		t.Run(hook, func(t *testing.T) {
			s := newPlainSite(t)
			s.shortenCronLock()
			s.updating(hook, `gate('update');`)
			s.php(event("probe", `gate('other');`))
			p := s.start("--workers=2", "--drain-timeout=0")
			s.awaitNote("at update")
			s.awaitNote("at other")
			p.Signal(syscall.SIGTERM)
			p.awaitLine("event failed", `"probe"`, "the pool is stopping")
			s.open("update")
			p.awaitExit(0)
			s.equal("notes", s.sortedNotes(), "at other at update past update")
		})
	}
}

func TestWordPressCronDrainTimeoutLeavesTheShutdownHooksOfAnUpdate(t *testing.T) {
	s := newPlainSite(t)
	s.shortenCronLock()
	s.updating("wp_maybe_auto_update", `add_action('shutdown', fn () => gate('restore'));`)
	p := s.start("--workers=2", "--drain-timeout=0")
	s.awaitNote("at restore")
	s.php(event("probe", `add_action('shutdown', fn () => gate('other'));`))
	s.awaitNote("at other")
	p.Signal(syscall.SIGTERM)
	p.awaitLog("workers that have not left are killed")
	s.open("restore")
	p.awaitExit(0)
	s.equal("notes", s.notes(), []string{"at restore", "at other", "past restore"})
}

func TestWordPressCronSecondInterruptEndsAnUpdate(t *testing.T) {
	s := newPlainSite(t)
	s.updating("wp_maybe_auto_update", `gate('update');`)
	p := s.start("--drain-timeout=0")
	s.awaitNote("at update")
	p.Signal(syscall.SIGINT)
	p.awaitLog("waits for an update")
	p.Signal(syscall.SIGINT)
	p.awaitExit(0)
	s.equal("notes", s.notes(), []string{"at update"})
}
