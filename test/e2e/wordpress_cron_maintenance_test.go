//go:build wordpress || host

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var alarms = regexp.MustCompile(`(?i).*"level":"(warn|error)".*`)

func TestWordPressCronRaisesNoAlarmForAnUpdate(t *testing.T) {
	for name, c := range map[string]struct{ flag, page string }{
		"one site":     {flag: "--workers=2"},
		"its own page": {flag: "--isolation=job", page: "<?php echo 'Back soon';"},
		"a network":    {flag: "--network"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newPlainSite(t)
			if c.flag == "--network" {
				s.must(s.wp.BecomeNetwork())
				s.php("")
				s.must(s.wp.PutEventsOff())
			}
			if c.page != "" {
				s.write("wp-content/maintenance.php", c.page)
			}
			// The update outlasts the 20 ms for which a worker trusts its last look at the files.
			const update = `gate('update'); file_put_contents(ABSPATH . '.maintenance', '<?php $upgrading = ' . time() . ';'); usleep(30000);`
			s.php(event("probe", update+event("probe", `note('after');`)))
			p := s.start(c.flag, "--housekeeping=200ms")
			s.open("update")
			p.awaitLog("maintenance mode")
			s.await("the pool to be unready", func() bool { return strings.HasPrefix(p.get("/readyz"), "503") })
			s.equal("runs in maintenance mode", s.timesNoted("after"), 0)
			s.must(os.Remove(s.path(".maintenance")))
			s.awaitNote("after")
			p.stop()
			s.equal("alarms", alarms.FindAllString(p.log(), -1), "[]")
		})
	}
}
