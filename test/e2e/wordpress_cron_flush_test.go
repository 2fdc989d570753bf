//go:build wordpress || host

package e2e

import "testing"

// schedulesAtExit is the code of an event whose process schedules another as it exits.
var schedulesAtExit = `add_action('shutdown', function () {` + event("probe_1", `note('at exit');`) + `});`

func TestWordPressCronFlushRunsTheEventThatItsLastExitSchedules(t *testing.T) {
	s := newPlainSite(t)
	s.php(event("probe", schedulesAtExit))
	s.run("flush")
	s.equal("runs", s.notes(), "[at exit]")
}

func TestWordPressNetworkFlushRunsTheEventThatItsLastExitSchedules(t *testing.T) {
	n := newNetwork(t, "example.test/shop/")
	n.on(2, event("probe", schedulesAtExit))
	n.run("flush")
	n.equal("runs", n.notes(), "[at exit]")
}

func TestWordPressNetworkFlushRunsWhatWaitedForADeadPoolsEvent(t *testing.T) {
	n := newNetwork(t, "example.test/shop/")
	n.with("QUEUETY_LEASE=3s")
	n.on(2, `wp_schedule_single_event(time() - 60, 'probe', [`+quoted(`gate('never');`)+`]);
		wp_schedule_single_event(time() - 30, 'probe', [`+quoted(`note('next');`)+`]);`)
	p := n.start()
	n.awaitNote("at never")
	p.killWhole()
	n.awaitRows("1", countHookClaims+" WHERE expires_at < NOW()")
	n.run("flush")
	n.equal("runs", n.notes(), "[at never next]")
}
